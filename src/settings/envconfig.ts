// This package lags the SDK and would install a second `@temporalio/common`, so the build copies it into this file.
export { loadClientConnectConfig } from '@temporalio/envconfig';
