import type { Logger } from '@temporalio/common';
import { makeTelemetryFilterString, Runtime } from '@temporalio/worker';
import { createLogger } from './logger.js';

/** Makes this process a worker's: the SDK logs through our logger, signals are the caller's, and no tool can end it. */
export function takeOverProcess(): Logger {
  const logger = createLogger(process.stderr);
  const filter = makeTelemetryFilterString({ core: 'WARN', other: 'ERROR' });
  Runtime.install({ logger, shutdownSignals: [], telemetryOptions: { logging: { filter, forward: {} } } });
  // Whoever read the output may be gone, and running tools should still finish.
  for (const output of [process.stdout, process.stderr]) output.on('error', () => {});
  process.on('unhandledRejection', (error) => logger.error('A promise was rejected and nothing handled it', { error }));
  process.on('uncaughtException', (error) => logger.error('An exception was thrown and nothing caught it', { error }));
  return logger;
}
