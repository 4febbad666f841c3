import { Command } from 'commander';
import { readAttachments } from '../../client/job.js';
import { readText } from '../../table/text.js';
import { attachOption, type CommonOptions } from '../options.js';
import { note, print, printJson } from '../output.js';
import { withWorker } from '../session.js';
import { command, howToGoOn } from '../words.js';

const SLOW_CANCEL_MS = 5000;

export const sendVerb = new Command('send')
  .description('give a run a message: a live one reads it at its next step, and one that has ended goes on')
  .argument('<id>')
  .argument('<text>', 'in quotes; with -, standard input')
  .addOption(attachOption())
  .action(async (id: string, argument: string, options: CommonOptions & { attach?: string[] }) => {
    const attach = await readAttachments(options.attach);
    const prompt = attach(argument === '-' ? await readText('-') : argument);
    await withWorker('keep', options, (client) => client.get(id).send(prompt));
    if (options.json) return printJson({ id, sent: true });
    print(`Sent. To follow the run: ${command('show', id, '--follow')}`);
  });

export const answerVerb = new Command('answer')
  .description('give an external call its result, or a question its answer')
  .argument('<id>')
  .argument('<call>')
  .argument('<text>', 'in quotes; with -, standard input')
  .option('--error', 'tell the model that the call failed')
  .action(async (id: string, callId: string, argument: string, options: CommonOptions & { error?: boolean }) => {
    const text = argument === '-' ? await readText('-') : argument;
    await withWorker('keep', options, (client) => client.get(id).answer(callId, text, { isError: options.error }));
    if (options.json) return printJson({ id, callId, answered: true });
    print(`Answered ${callId}. To follow the run: ${command('show', id, '--follow')}`);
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
