import { Command, InvalidArgumentError, Option } from 'commander';
import type { ForkOptions } from '../../client/index.js';
import { follow } from '../follow.js';
import { addLaunchOptions, toBudget, type LaunchOptions, wholeNumber } from '../options.js';
import { note } from '../output.js';
import { withWorker } from '../session.js';

type Options = LaunchOptions & ForkOptions & { step: number; result?: ForkOptions['results'] };

export const forkVerb = addLaunchOptions(
  new Command('fork')
    .description('start a new run from the first steps of another')
    .argument('<id>')
    .option('--step <number>', 'the last step to keep, with its results', wholeNumber(0), 0)
    .option('--prompt <text>', 'a message after that step; at step 0, another first prompt')
    .option('--model <name>', 'another model')
    .option('--result <call=text>', "replace a call's result; may be repeated", addResult)
    .addOption(
      new Option('--dry', "repeat no side effect and ask nobody: reuse the origin's results").conflicts('live'),
    )
    .option('--live', 'let calls that are not idempotent run without approval')
    .option('--id <id>', "the fork's id"),
).action((id: string, options: Options) =>
  withWorker('launch', options, async (client) => {
    const fork = await client.get(id).fork({ ...options, results: options.result, budget: toBudget(options) });
    note(`Started ${fork.id} from step ${options.step} of ${id}.`, 'dim');
    await follow(fork, { ...options, fromStep: options.step + 1 });
  }),
);

function addResult(pair: string, results: Record<string, string> = {}): Record<string, string> {
  const equals = pair.indexOf('=');
  if (equals < 1) throw new InvalidArgumentError('Give CALL=TEXT, such as toolu_01=sunny.');
  return { ...results, [pair.slice(0, equals)]: pair.slice(equals + 1) };
}
