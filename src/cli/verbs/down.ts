import type { Command } from 'commander';
import { readSettings } from '../../settings/settings.js';
import { print, printJson } from '../output.js';

export function downVerb(program: Command): void {
  program
    .command('down')
    .description('stop the embedded worker and server; running calls get 10 s to finish')
    .action(async ({ json }: { json?: boolean }) => {
      const { stopEmbedded } = await import('../../embedded/index.js');
      const stopped = await stopEmbedded(readSettings());
      if (json) return printJson({ stopped });
      print(stopped ? 'Stopped. Open runs go on after: longhaul up' : 'The embedded service is not running.');
    });
}
