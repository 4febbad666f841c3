import type { Command } from 'commander';
import type { CommonOptions } from '../options.js';
import { note, print, printJson } from '../output.js';
import { withWorker } from '../session.js';
import { howToGoOn } from '../words.js';

const SLOW_MS = 5000;

export function cancelVerb(program: Command): void {
  program
    .command('cancel')
    .description('stop a run, or a batch and its runs; it can be resumed')
    .argument('<id>')
    .action((id: string, options: CommonOptions) =>
      withWorker('keep', options, async (client) => {
        const slow = 'The request is on record. It takes effect once the running calls have stopped.';
        const timer = setTimeout(() => note(slow), SLOW_MS);
        const target = (await client.isBatch(id)) ? client.getBatch(id) : client.get(id);
        const status = await target.cancel().finally(() => clearTimeout(timer));
        if (options.json) return printJson({ id, status });
        print(status === 'cancelled' ? `${id} is cancelled. ${howToGoOn(id)}` : `${id} had already ${status}.`);
      }),
    );
}
