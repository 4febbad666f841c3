import type { Command } from 'commander';
import { readText } from '../input.js';
import type { CommonOptions } from '../options.js';
import { print, printJson } from '../output.js';
import { withWorker } from '../session.js';
import { command } from '../words.js';

export function sendVerb(program: Command): void {
  program
    .command('send')
    .description('give a run a message: a live one reads it at its next step, and one that has ended goes on')
    .argument('<id>')
    .argument('<text>', 'in quotes; with -, standard input')
    .action(async (id: string, argument: string, options: CommonOptions) => {
      const text = argument === '-' ? await readText('-') : argument;
      await withWorker('keep', options, (client) => client.get(id).send(text));
      if (options.json) return printJson({ id, sent: true });
      print(`Sent. To follow the run: ${command('show', id, '--follow')}`);
    });
}
