import { once } from 'node:events';
import type { Command } from 'commander';
import { neutralise } from '../output.js';
import { withClient } from '../session.js';

export function exportVerb(program: Command): void {
  program
    .command('export')
    .description('print a run or a batch as one self-contained JSON file')
    .argument('<id>')
    .action((id: string) =>
      withClient(async (client) => {
        for await (const piece of client.get(id).export()) {
          if (!process.stdout.write(neutralise(piece))) await once(process.stdout, 'drain');
        }
      }),
    );
}
