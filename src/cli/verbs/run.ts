import { Command, Option } from 'commander';
import { checkKind, type Job, readAttachments, readRows, toStartOptions } from '../../client/job.js';
import { UsageError } from '../../common/errors.js';
import { count } from '../../common/text.js';
import type { Labels } from '../../log/labels.js';
import type { EarlierLaunch } from '../../table/rows.js';
import { readText } from '../../table/text.js';
import { followBatch } from '../batch-view.js';
import { chooseAgent } from '../choose-agent.js';
import { follow } from '../follow.js';
import { Keyboard } from '../keyboard.js';
import {
  addLaunchOptions,
  attachOption,
  labelOption,
  type LaunchOptions,
  parseJsonOption,
  toLimits,
  wholeNumber,
} from '../options.js';
import { note } from '../output.js';
import { withWorker } from '../session.js';
import { command, IN_A_BROWSER } from '../words.js';

export type JobOptions = LaunchOptions & Omit<Job, 'prompt' | 'labels' | 'budget' | 'deadline'> & { label?: Labels };

type Options = JobOptions & { id?: string; chat?: boolean; dry?: boolean; first?: number };

/** The options that describe the job, which `schedule add` takes too. The others are about a single start. */
export const JOB_OPTIONS = [
  'agent',
  'model',
  'context',
  'label',
  'attach',
  'each',
  'key',
  'sheet',
  'header',
  'no-header',
  'quotes',
  'concurrency',
  'max-usd',
  'max-steps',
  'by',
];

export function toJob(options: JobOptions): Job {
  const { context, label: labels, attach, each, key, sheet, header, quotes, concurrency, model } = options;
  return { context, labels, attach, each, key, sheet, header, quotes, concurrency, model, ...toLimits(options) };
}

export const runVerb = addLaunchOptions(
  new Command('run')
    .description('start a run and follow it; Ctrl-C leaves it running')
    .argument('[prompt]', 'in quotes; without it, or with -, standard input; for a table, with {{column}}')
    .option('--agent <name>', "default: the config's first")
    .option('--model <name>', "another model, as NAME or NAME:EFFORT, in place of all the agent's")
    .option('--dry', 'hold each call that has a side effect or needs approval')
    .option('--id <id>', 'with one that exists, attach to it and start nothing')
    .option('--chat', 'wait for another message after each answer')
    .option('--context <json>', "for the agent's tools and hooks; the model never sees it", parseJsonOption)
    .addOption(labelOption('to find the run by; for a table, with {{column}}'))
    .addOption(attachOption().conflicts('each'))
    .addOption(
      new Option('--each <path>', 'a batch: a run for each row, item, line or file, under one --max-usd').conflicts(
        'chat',
      ),
    )
    .option('--key <column>', "the column that names a table's rows")
    .option('--sheet <name>', "a workbook's sheet (default: the first)")
    .option('--header', "a table's first row names its columns, even if it looks like data")
    .option('--no-header', 'its first row is data; the columns are {{column 1}} and so on')
    .addOption(
      new Option('--quotes <style>', 'how a CSV or a TSV writes a quote, if that is in doubt').choices([
        'double',
        'backslash',
        'none',
      ]),
    )
    .option('--first <count>', 'a pilot: run only so many rows, and project the cost of all', wholeNumber(1))
    .option('--concurrency <count>', "how many of a batch's runs work at a time (default: 10)", wholeNumber(1)),
).action((prompt: string | undefined, options: Options) => {
  checkKind(options);
  return options.each === undefined ? runOne(prompt, options) : runBatch(prompt, options.each, options);
});

async function runOne(argument: string | undefined, options: Options): Promise<void> {
  using keyboard = options.chat ? new Keyboard() : undefined;
  const attach = await readAttachments(options.attach);
  // With only an id, the run may exist already, so the prompt is read later if at all.
  const early = argument !== undefined || !options.id ? await readPrompt(argument, keyboard) : undefined;
  await withWorker('launch', options, async (client, agents) => {
    const { id, chat, dry } = options;
    const agent = await chooseAgent(options, agents);
    const start = async () =>
      client.start(agent, attach(early ?? (await readPrompt(argument, keyboard))), {
        ...toStartOptions(toJob(options)),
        id,
        chat,
        dry,
      });
    const run = early === undefined && id && (await client.exists(id)) ? client.get(id) : await start();
    if (run.isNew) note(`Started ${run.id}. ${run.url ?? ''}\n${IN_A_BROWSER}`, 'dim');
    else note(`The run ${run.id} exists, so nothing was started.`);
    if (!run.isNew && early) note(`To give it the prompt as a message: ${command('send', run.id)} TEXT`);
    await follow(run, { ...options, chat: keyboard, fromStep: run.isNew ? 1 : undefined });
  });
}

export async function readPrompt(argument: string | undefined, keyboard: Keyboard | undefined): Promise<string> {
  const isPiped = argument === '-' || (argument === undefined && !keyboard && !process.stdin.isTTY);
  const prompt = isPiped
    ? (await readText('-')).replaceAll('\r\n', '\n').trim()
    : (argument ?? (await keyboard?.message()));
  if (prompt?.trim()) return prompt;
  throw new UsageError('The prompt is empty. Give one in quotes, or on standard input: longhaul run "Hello"');
}

async function runBatch(argument: string | undefined, file: string, options: Options): Promise<void> {
  const { withProgressBar } = await import('../progress-bar.js');
  if (argument === '-' && file === '-') throw new UsageError('Standard input cannot be both the prompt and the rows.');
  const prompt = argument === undefined ? undefined : await readPrompt(argument, undefined);
  const {
    rows,
    table,
    count: total,
    notes = [],
  } = await readRows(file, { ...toJob(options), prompt }, { findEarlier: () => findEarlier(options) });
  for (const text of notes) note(text);
  await withWorker('launch', options, async (client, agents) => {
    const { id, first, dry } = options;
    // A batch that is launched again keeps its agent, unless the command names one, or a config.
    const isAgain = id && (await client.exists(id));
    const keepsAgent = isAgain && !options.agent && !options.config;
    const agent = keepsAgent ? undefined : await chooseAgent(options, agents);
    const batch = await client.startBatch(agent, withProgressBar(rows, total, 'Storing the rows'), {
      ...toStartOptions(toJob(options)),
      id,
      table,
      first,
      dry,
    });
    const howToChange = `To change its limits: ${command('resume', batch.id)}`;
    if (batch.isNew)
      note(
        `Started the batch ${batch.id} with ${count(Math.min(total, first ?? total), table ? 'row' : 'prompt')}.${isAgain ? ' Those that have run do not run again.' : ''}\n${IN_A_BROWSER}`,
      );
    else note(`The batch ${batch.id} is still open, so nothing was started. ${howToChange}`);
    await followBatch(batch, options);
  });
}

async function findEarlier({ id, config }: Options): Promise<EarlierLaunch | undefined> {
  let earlier: EarlierLaunch | undefined;
  if (id === undefined) return undefined;
  await withWorker('launch', { config }, async (client) => {
    if (!(await client.exists(id)) || !(await client.isBatch(id))) return;
    const batch = client.getBatch(id);
    const { table } = await batch.details();
    earlier = table ? { table } : { firstPrompt: (await batch.results().next()).value?.prompt };
  });
  return earlier;
}
