import type { Command } from 'commander';
import { readSettings } from '../../settings/settings.js';
import { note, print, printJson } from '../output.js';

export function upVerb(program: Command): void {
  program
    .command('up')
    .description('start the embedded server and a worker with this config and this environment')
    .action(async ({ config, json }: { config?: string; json?: boolean }) => {
      const { embeddedStatus, ensureWorker } = await import('../../embedded/index.js');
      const settings = readSettings();
      const answer = await ensureWorker(settings, { config, mode: 'up' });
      const status = await embeddedStatus(settings);
      if (json) return printJson({ ...status, ...answer });
      for (const notice of answer.notices) note(notice);
      print(`Serving ${answer.agents.join(', ')}.`);
      if (status.server) print(`Temporal UI: ${status.server.ui}`);
    });
}
