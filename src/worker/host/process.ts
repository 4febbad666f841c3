import { url as debuggerUrl } from 'node:inspector';
import { isIPv6 } from 'node:net';
import { setFlagsFromString } from 'node:v8';
import type { Logger } from '@temporalio/common';
import { makeTelemetryFilterString, Runtime } from '@temporalio/worker';
import { superviseUserCode } from '../../agent/user-code.js';
import { errorMessage, UsageError } from '../../common/errors.js';
import type { ListenAddress } from '../../settings/settings.js';
import { createLogger } from '../telemetry/logger.js';
import { watchCall } from './watchdog.js';

/** Sets up a worker's process. The SDK uses our logger and leaves signals to the caller, and tools are watched. */
export function takeOverProcess(metricsAddress?: ListenAddress): Logger {
  // V8 would let garbage grow to several times the live heap. A tighter limit than this slows a busy worker.
  setFlagsFromString('--heap-growing-percent=50');
  const logger = createLogger();
  const filter = makeTelemetryFilterString({ core: 'WARN', other: 'ERROR' });
  const telemetryOptions = {
    logging: { filter, forward: {} },
    metrics: metricsAddress && prometheusAt(metricsAddress),
  };
  try {
    Runtime.install({ logger, shutdownSignals: [], telemetryOptions });
  } catch (error) {
    if (!metricsAddress) throw error;
    throw new UsageError(`Cannot listen on LONGHAUL_METRICS_ADDRESS: ${errorMessage(error)}. Choose another address.`);
  }
  // Whoever read the output may be gone, and running tools should still finish.
  for (const output of [process.stdout, process.stderr]) output.on('error', () => {});
  process.on('unhandledRejection', (error) => logger.error('A promise was rejected and nothing handled it', { error }));
  process.on('uncaughtException', (error) => logger.error('An exception was thrown and nothing caught it', { error }));
  // A breakpoint in a tool would look like a block.
  superviseUserCode((call) => (debuggerUrl() ? undefined : watchCall(call)));
  return logger;
}

function prometheusAt({ host, port }: ListenAddress) {
  return { prometheus: { bindAddress: `${isIPv6(host) ? `[${host}]` : host}:${port}` } };
}
