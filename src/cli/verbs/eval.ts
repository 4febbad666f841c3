import { Command, InvalidArgumentError } from 'commander';
import type { BatchProgress, Expected, LabelledRow } from '../../client/index.js';
import { readRows, toStartOptions } from '../../client/job.js';
import { describeOutlook } from '../../jobs/words.js';
import { newId } from '../../client/new-id.js';
import type { Row } from '../../table/index.js';
import { chooseAgent } from '../choose-agent.js';
import { describeEvaluation } from '../eval-view.js';
import { addExpected, collect } from '../options.js';
import { note, print, printJson } from '../output.js';
import { withWorker } from '../session.js';
import { type JobOptions, readPrompt, runVerb, toJob } from './run.js';

type Options = Omit<JobOptions, 'model'> & {
  each: string;
  id?: string;
  first?: number;
  model?: string[];
  expect?: Expected[];
  min?: number;
};

const PROGRESS_EVERY_MS = 3000;
const AS_IN_RUN = /^(agent|context|label|key|sheet|header|no-header|quotes|first|concurrency|max-usd|max-steps|by)$/;

export const evalVerb = new Command('eval')
  .description('score models on labelled rows, with no side effect, and pick the cheapest that is good enough')
  .argument('[prompt]', 'a template over the row, with {{column}}')
  .requiredOption('--each <path>', 'the labelled table')
  .option('--expect <column=field>', "the column with a field's right value; may be repeated", addExpected)
  .option('--min <share>', 'the share of the rows that must be right, such as 0.9; below it, exit with 1', share)
  .option('--model <name>', "a candidate, as NAME or NAME:EFFORT; may be repeated (default: the agent's own)", collect)
  .option('--id <id>', 'with one that exists, go on and pay only for what is missing')
  .action(evaluate);
for (const option of runVerb.options) if (AS_IN_RUN.test(option.name())) evalVerb.addOption(option);

function share(text: string): number {
  if (/^(0?\.\d+|[01](\.0*)?)$/.test(text)) return Number(text);
  throw new InvalidArgumentError('Give a number from 0 to 1, such as 0.9.');
}

async function evaluate(argument: string | undefined, options: Options): Promise<void> {
  const { each, expect = [], min, first, model: models, id = newId('eval') } = options;
  const prompt = argument === undefined ? undefined : await readPrompt(argument, undefined);
  const job = toJob({ ...options, model: undefined });
  const withheld = expect.map(({ column }) => column);
  const { rows, table, notes = [] } = await readRows(each, { ...job, prompt }, { withheld });
  for (const text of notes) note(text);
  const toLabelled = ({ withheld: labels, ...row }: Row): LabelledRow => ({
    ...row,
    expected: labels && Object.fromEntries(expect.map(({ field }, index) => [field, labels[index]])),
  });
  const labelled = {
    async *[Symbol.asyncIterator]() {
      for await (const row of rows) yield toLabelled(row);
    },
  };

  let shownAt = -Infinity;
  function onProgress(model: string | undefined, progress: BatchProgress): void {
    if (performance.now() - shownAt < PROGRESS_EVERY_MS) return;
    shownAt = performance.now();
    note(`${model ?? progress.id}: ${describeOutlook(progress)}`, 'dim');
  }
  await withWorker('launch', options, async (client, agents) => {
    const agent = await chooseAgent(options, agents);
    note(`If this is cut off, add --id ${id} to go on.`, 'dim');
    const launch = { ...toStartOptions(job), id, table, first };
    const evaluation = await client.evaluate(agent, labelled, { ...launch, models, min, onProgress });
    if (options.json) printJson(evaluation);
    else print(await describeEvaluation(evaluation, { id, min }));
    const passes = evaluation.candidates.some(({ score, error }) => (min === undefined ? !error : score >= min));
    if (!passes) process.exitCode = 1;
  });
}
