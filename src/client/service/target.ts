import { errorMessage, UsageError } from '../../common/errors.js';
import { ensureServer } from '../../embedded/index.js';
import { readOwnService, type Target } from '../../settings/service.js';
import type { Settings } from '../../settings/settings.js';

const GRPC_PADDING = /^\d+ [A-Z_]+: |\.?( Resolution note:)?\s*$/g;

/** Starts the embedded server if that is the target. */
export async function findTarget(settings: Settings): Promise<Target> {
  if (!settings.embedded) return readOwnService(settings);
  const { address, direct = address, ui } = await ensureServer(settings);
  return { namespace: 'default', options: { address: direct }, ui };
}

export function unreachable({ options, namespace }: Target, error: unknown): UsageError {
  const reason = errorMessage(error instanceof Error && error.cause ? error.cause : error).replace(GRPC_PADDING, '');
  return new UsageError(
    `Cannot reach the namespace ${namespace} of the Temporal service at ${options.address}: ${reason}. ` +
      'Check that it is running, and TEMPORAL_ADDRESS and the other TEMPORAL_ settings; without them the embedded service is used.',
    { cause: error },
  );
}
