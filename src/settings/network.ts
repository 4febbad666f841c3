import type { Dispatcher } from 'undici';

let dispatcher: Promise<Dispatcher> | undefined;

/**
 * For `fetch`, which by itself ignores `HTTPS_PROXY` and gives up after five silent minutes. This dispatcher follows
 * the proxy settings, and leaves time limits to the caller's signal.
 */
export function networkDispatcher(): Promise<Dispatcher> {
  return (dispatcher ??= import('undici').then(
    ({ EnvHttpProxyAgent }) => new EnvHttpProxyAgent({ headersTimeout: 0, bodyTimeout: 0 }),
  ));
}
