import type { Command } from 'commander';
import { errorMessage, UsageError } from '../../common/errors.js';
import { readSettings } from '../../settings/settings.js';
import { note } from '../output.js';

export function workerVerb(program: Command): void {
  program
    .command('worker')
    .description('run a worker in the foreground, for a Temporal service of your own')
    .action(async ({ config }: { config?: string }) => {
      const { runForegroundWorker } = await import('../../worker/host/foreground.js');
      // A config may hold handles open, such as a database pool, so the process has to be ended.
      await runForegroundWorker(readSettings(), config).catch((error: unknown) => {
        note(errorMessage(error));
        process.exit(error instanceof UsageError ? 2 : 1);
      });
      process.exit();
    });
}
