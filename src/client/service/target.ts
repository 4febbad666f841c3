import type { ClientConnectConfig } from '@temporalio/envconfig';
import { errorMessage, UsageError } from '../../common/errors.js';
import { ensureServer } from '../../embedded/index.js';
import type { Settings } from '../../settings/settings.js';

/** Says where the Temporal service is. Clients and workers both connect by it. */
export interface Target {
  namespace: string;
  options: ClientConnectConfig['connectionOptions'] & { address: string };
  ui?: string;
}

const GRPC_PADDING = /^\d+ [A-Z_]+: |\.?( Resolution note:)?\s*$/g;

/** Starts the embedded server if that is the target. */
export async function findTarget(settings: Settings): Promise<Target> {
  if (!settings.embedded) return ownService(settings);
  const { address, direct = address, ui } = await ensureServer(settings);
  return { namespace: 'default', options: { address: direct }, ui };
}

async function ownService({ env, uiUrl }: Settings): Promise<Target> {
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

export function unreachable({ options, namespace }: Target, error: unknown): UsageError {
  const reason = errorMessage(error instanceof Error && error.cause ? error.cause : error).replace(GRPC_PADDING, '');
  return new UsageError(
    `Cannot reach the namespace ${namespace} of the Temporal service at ${options.address}: ${reason}. ` +
      'Check that it is running, and TEMPORAL_ADDRESS and the other TEMPORAL_ settings; without them the embedded service is used.',
    { cause: error },
  );
}
