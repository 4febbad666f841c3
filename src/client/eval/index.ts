/** Scores models on labelled rows. The labels stay in this process, so no model or tool can see them. */
import type { Agent } from '../../agent/agent.js';
import { type RunError, UsageError } from '../../common/errors.js';
import { is, type Shape } from '../../common/options.js';
import { readDeadline } from '../../common/time.js';
import { readBatch, type StoredBatch } from '../../history/batch/stored.js';
import { RunReader } from '../../history/reader.js';
import type { Prompt } from '../../log/content.js';
import { dollars } from '../../log/prices.js';
import { DEFAULT_BUDGET } from '../../log/spec.js';
import { findName } from '../../table/template.js';
import { BatchHandle } from '../batch/handle.js';
import { type BatchOptions, checkBatch, LIMIT_OPTIONS, launchBatch } from '../batch/launch.js';
import type { BatchProgress } from '../batch/progress.js';
import { findAnswerFields, type RowResult } from '../batch/results.js';
import { type Link } from '../link.js';
import { newId } from '../new-id.js';
import { toFields, toLabel } from '../row-diff.js';
import { type Evaluation, judge, type Trial, type WrongRow } from './pick.js';

export type { Candidate, Evaluation } from './pick.js';

export interface LabelledRow {
  key?: string | number;
  prompt: Prompt;
  context?: unknown;
  /** Of its runs, as for a batch's item. */
  labels?: BatchOptions['labels'];
  /** The right value of each of the answer's fields. An untyped answer is `answer`. Without this, any answer is right. */
  expected?: Record<string, unknown>;
}

/** They are read once for each model. */
export type LabelledRows = readonly LabelledRow[] | AsyncIterable<LabelledRow>;

export interface EvalOptions extends Omit<BatchOptions, 'model' | 'dry'> {
  /** Each as `NAME` or `NAME:EFFORT`. Default: the agent as it is, with its escalation and fallback. */
  models?: string[];
  /** The share of the rows that a model must get right, from 0 to 1. */
  min?: number;
  onProgress?: (model: string | undefined, progress: BatchProgress) => void;
}

export const EVAL_OPTIONS: Shape<EvalOptions> = {
  ...LIMIT_OPTIONS,
  id: is.string,
  context: is.anything,
  labels: is.object,
  first: is.number,
  table: is.having('columns', 'an object with columns'),
  models: is.listOf(is.filled),
  min: is.kind('a number from 0 to 1', (value) => typeof value === 'number' && value >= 0 && value <= 1),
  onProgress: is.function,
};

type Labels = LabelledRow['expected'][];

export async function evaluate(
  link: Link,
  agent: Agent | string | undefined,
  rows: LabelledRows,
  { id = newId('eval'), models = [], min, first = Infinity, onProgress, ...options }: EvalOptions,
): Promise<Evaluation> {
  checkBatch({ ...options, id });
  const labels: Labels = [];
  for await (const { expected } of takeLabelled(rows, first)) labels.push(expected);
  if (labels.length === 0) throw new UsageError('No row has a label to score it by. Fill some in.');
  const candidates = models.length > 0 ? [...new Set(models)] : [undefined];
  const [total, deadline] = [options.budget?.usd ?? DEFAULT_BUDGET.usd, readDeadline(options.deadline)];

  const trials: Trial[] = [];
  for (const [index, model] of candidates.entries()) {
    const batch = new BatchHandle(link, `${id}-${index + 1}`);
    const usd = trials.reduce((left, trial) => left - trial.usd, total);
    if (usd <= 0) {
      const message = `The budget of ${dollars(total)} was spent before this model's turn. Raise it with --max-usd.`;
      trials.push(toUntried(model ?? '', batch.id, labels, { type: 'BudgetExceeded', message }));
      continue;
    }
    const limits = {
      // Only a comparison needs to know each model's price.
      budget: candidates.length > 1 ? { ...options.budget, usd } : options.budget,
      deadline: deadline && new Date(Date.now() + (deadline - Date.now()) / (candidates.length - index)),
    };
    const hadStopped = (await readBatch(link.temporal, batch.id))?.memo.stopped;
    const items = withoutLabels(takeLabelled(rows, first));
    await launchBatch(link, agent, items, { ...options, ...limits, id: batch.id, model, dry: true });
    if (hadStopped) await batch.resume(limits);
    for await (const progress of batch.watch()) onProgress?.(model, progress);
    trials.push(await score(link, batch, model, labels));
  }
  return judge(trials, labels.length, min);
}

/** A row whose labels are all empty cannot be scored, so it is not run. */
async function* takeLabelled(rows: LabelledRows, first: number): AsyncGenerator<LabelledRow> {
  let left = first;
  for await (const row of rows) {
    if (row.expected && !Object.values(row.expected).some(toLabel)) continue;
    if (left-- <= 0) return;
    yield row;
  }
}

async function* withoutLabels(rows: AsyncIterable<LabelledRow>) {
  for await (const { expected: _expected, ...item } of rows) yield item;
}

function toUntried(model: string, batch: string, labels: Labels, error: RunError): Trial {
  return { model, batch, usd: 0, wrong: labels.map(() => ({ key: '', id: '' })), error };
}

async function score(link: Link, batch: BatchHandle, named: string | undefined, labels: Labels): Promise<Trial> {
  const { usd, error, counts } = await batch.progress();
  const stored = (await readBatch(link.temporal, batch.id)) as StoredBatch;
  const fields = (await findAnswerFields(link.temporal, stored)) ?? ['answer'];
  const unknown = labels.flatMap((each) => Object.keys(each ?? {})).find((field) => !findName(fields, field));
  if (unknown !== undefined && counts.completed > 0)
    throw new UsageError(`The answers have no field ${JSON.stringify(unknown)}. Use one of: ${fields.join(', ')}.`);

  const results: RowResult[] = [];
  for await (const result of batch.results()) if (results.push(result) >= labels.length) break;
  const wrong = results.flatMap((result, index) => findWrong(result, labels[index], fields) ?? []);
  const answered = results.find(({ status }) => status === 'completed');
  const model = named ?? (await readOwnModel(link, answered?.id)) ?? "the agent's own";
  return { model, batch: batch.id, usd, wrong, ...(error && { error }) };
}

function findWrong(result: RowResult, labels: Labels[number] = {}, names: string[]): WrongRow | undefined {
  const { key, id, status, text = '', output, error } = result;
  if (status !== 'completed') return { key, id, error };
  const answer = toFields({ text, output });
  const fields = Object.entries(labels)
    .map(([field, expected]) => ({ field, expected, got: answer[findName(names, field) ?? field] }))
    .filter(({ expected, got }) => toLabel(expected) && toLabel(expected) !== toLabel(got));
  return fields.length > 0 ? { key, id, fields } : undefined;
}

async function readOwnModel({ temporal }: Link, run: string | undefined): Promise<string | undefined> {
  if (run === undefined) return undefined;
  const reader = new RunReader(temporal, run);
  const log = await reader.log((await reader.snapshot()).current);
  return log.flatMap(({ entry }) => (entry.type === 'opened' ? entry.spec.model : []))[0];
}
