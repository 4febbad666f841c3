import { Command, InvalidArgumentError, Option } from 'commander';
import type { BatchForkOptions, BatchHandle, ForkOptions } from '../../client/index.js';
import { UsageError } from '../../common/errors.js';
import { count } from '../../common/text.js';
import { followBatch } from '../batch-view.js';
import { follow } from '../follow.js';
import { addLaunchOptions, collect, toLimits, type LaunchOptions, wholeNumber } from '../options.js';
import { note } from '../output.js';
import { withWorker } from '../session.js';

type Options = LaunchOptions &
  ForkOptions &
  Pick<BatchForkOptions, 'first' | 'concurrency' | 'status' | 'key'> & {
    step: number;
    prompt?: string;
    result?: ForkOptions['results'];
  };

export const forkVerb = addLaunchOptions(
  new Command('fork')
    .description('start a new run or batch from the first steps of another')
    .argument('<id>')
    .option('--step <number>', 'the last step to keep, with its results', wholeNumber(0), 0)
    .option('--prompt <text>', 'a message after that step; at step 0, another first prompt; for a batch, a template')
    .option('--model <name>', 'another model, as NAME or NAME:EFFORT')
    .option('--result <call=text>', "replace a call's result; may be repeated", addResult)
    .addOption(
      new Option('--dry', "repeat no side effect and ask nobody: reuse the origin's results").conflicts('live'),
    )
    .option('--live', 'let calls that are not idempotent run without approval')
    .option('--status <status>', "fork only a batch's rows with this status; may be repeated", collect)
    .option('--key <key>', 'fork only this row; may be repeated', collect)
    .option('--first <count>', "a pilot: fork only so many of a batch's rows", wholeNumber(1))
    .option('--concurrency <count>', "how many of a batch's runs work at a time", wholeNumber(1))
    .option('--id <id>', "the fork's id"),
).action((id: string, options: Options) =>
  withWorker('launch', options, async (client) => {
    if (await client.isBatch(id)) return forkBatch(client.getBatch(id), options);
    const misplaced = (['first', 'concurrency', 'status', 'key'] as const).find((name) => options[name] !== undefined);
    if (misplaced) throw new UsageError(`--${misplaced} is for a batch, and ${id} is not one. Leave it out.`);
    const fork = await client.get(id).fork({ ...toFork(options), results: options.result });
    note(`Started ${fork.id} from step ${options.step} of ${id}.`, 'dim');
    await follow(fork, { ...options, fromStep: options.step + 1 });
  }),
);

function toFork(options: Options) {
  const { id, step, prompt, model, dry, live } = options;
  return { id, step, prompt, model, dry, live, ...toLimits(options) };
}

async function forkBatch(origin: BatchHandle, options: Options): Promise<void> {
  if (options.result)
    throw new UsageError(`--result names a call of one run, and ${origin.id} is a batch. Leave it out.`);
  const onLeftOut = (rows: number) =>
    note(`Left out ${count(rows, 'row')} that ${origin.id} never started, or whose run is gone.`, 'yellow');
  const { first, concurrency, status, key } = options;
  const fork = await origin.fork({ ...toFork(options), first, concurrency, status, key, onLeftOut });
  note(
    fork.isNew
      ? `Started the batch ${fork.id} from step ${options.step} of ${origin.id}.`
      : `The batch ${fork.id} is already running.`,
  );
  await followBatch(fork, options);
}

function addResult(pair: string, results: Record<string, string> = {}): Record<string, string> {
  const equals = pair.indexOf('=');
  if (equals < 1) throw new InvalidArgumentError('Give CALL=TEXT, such as toolu_01=sunny.');
  return { ...results, [pair.slice(0, equals)]: pair.slice(equals + 1) };
}
