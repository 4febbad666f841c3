import type { ClientConnectConfig } from '@temporalio/envconfig';
import { errorMessage, UsageError } from '../common/errors.js';
import type { Settings } from './settings.js';

/** Says where the Temporal service is. Clients and workers both connect by it. */
export interface Target {
  namespace: string;
  options: ClientConnectConfig['connectionOptions'] & { address: string };
  ui?: string;
}

/** The user's own service, from the `TEMPORAL_` variables and Temporal's config file. */
export async function readOwnService({ env, uiUrl }: Settings): Promise<Target> {
  const { loadClientConnectConfig } = await import('./envconfig.js');
  const overrideEnvVars = Object.fromEntries(
    Object.entries(env).flatMap(([name, value]) => (value ? [[name, value]] : [])),
  );
  try {
    const { namespace = 'default', connectionOptions } = loadClientConnectConfig({ overrideEnvVars });
    const address = connectionOptions.address ?? 'localhost:7233';
    return { namespace, options: { ...connectionOptions, address }, ui: uiUrl };
  } catch (error) {
    throw new UsageError(`The TEMPORAL_ settings cannot be read: ${errorMessage(error)}. Correct them, or unset them.`);
  }
}
