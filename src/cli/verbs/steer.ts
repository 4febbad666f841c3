import { Command } from 'commander';
import { readText } from '../input.js';
import type { CommonOptions } from '../options.js';
import { note, print, printJson } from '../output.js';
import { withWorker } from '../session.js';
import { command, howToGoOn } from '../words.js';

const SLOW_CANCEL_MS = 5000;

export const sendVerb = new Command('send')
  .description('give a run a message: a live one reads it at its next step, and one that has ended goes on')
  .argument('<id>')
  .argument('<text>', 'in quotes; with -, standard input')
  .action(async (id: string, argument: string, options: CommonOptions) => {
    const text = argument === '-' ? await readText('-') : argument;
    await withWorker('keep', options, (client) => client.get(id).send(text));
    if (options.json) return printJson({ id, sent: true });
    print(`Sent. To follow the run: ${command('show', id, '--follow')}`);
  });

export const cancelVerb = new Command('cancel')
  .description('stop a run, or a batch and its runs; it can be resumed')
  .argument('<id>')
  .action((id: string, options: CommonOptions) =>
    withWorker('keep', options, async (client) => {
      const slow = 'The request is on record. It takes effect once the running calls have stopped.';
      const timer = setTimeout(() => note(slow), SLOW_CANCEL_MS);
      const target = (await client.isBatch(id)) ? client.getBatch(id) : client.get(id);
      const status = await target.cancel().finally(() => clearTimeout(timer));
      if (options.json) return printJson({ id, status });
      print(status === 'cancelled' ? `${id} is cancelled. ${howToGoOn(id)}` : `${id} had already ${status}.`);
    }),
  );
