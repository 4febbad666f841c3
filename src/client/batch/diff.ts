/** Compares two batches row by row. It holds an index of one side's ids, and only a few runs at a time. */
import { createHash } from 'node:crypto';
import type { Client } from '@temporalio/client';
import { pMapIterable } from 'p-map';
import { stringify } from 'safe-stable-stringify';
import { diffRow, type RowChange, type RowOutcome, type Score, scoreRow, toFields } from '../row-diff.js';
import { UsageError } from '../../common/errors.js';
import { is } from '../../common/options.js';
import { readCalls, readLog } from '../../history/calls.js';
import { toEntries } from '../../history/lineage.js';
import { isTransient } from '../../history/live.js';
import { RunReader } from '../../history/reader.js';
import type { Standing } from '../../history/standing.js';
import { fold } from '../../log/fold.js';
import { checkNames, findName } from '../../table/template.js';
import type { StoredBatch } from '../../history/batch/stored.js';
import { readItems } from '../../history/batch/items.js';
import { type BatchItem, keyOf } from '../../jobs/batch.js';
import { findAnswerFields, surveyRows } from './results.js';

/** Scores the answers' `field` by the labels in the input's `column`. An untyped answer is the field `answer`. */
export type Expected = Pick<Score, 'column' | 'field'>;

export const EXPECTED = is.options<Expected>({ column: is.required(is.string), field: is.required(is.string) });

export interface BatchDiffSide {
  id: string;
  /** The cost of all its rows, and of those that both sides have run. */
  usd: number;
  sharedUsd: number;
  /** The keys of the rows that only this side has run. */
  only: string[];
}

export interface BatchDiff {
  a: BatchDiffSide;
  b: BatchDiffSide;
  /** How many rows kept their status, their answer and their side effects. */
  same: number;
  changed: RowChange[];
  scores: Score[];
}

interface Row extends Pick<Standing, 'status' | 'error' | 'usd'> {
  id: string;
  key: string;
  /** Pairs rows that have no key. */
  digest?: string;
  /** One for each score. */
  labels: unknown[];
}

export async function diffBatches(
  client: Client,
  a: StoredBatch,
  b: StoredBatch,
  expect: Expected[],
): Promise<BatchDiff> {
  const scores = await openScores(client, [a, b], expect);
  const toSide = ({ id }: StoredBatch): BatchDiffSide => ({ id, usd: 0, sharedUsd: 0, only: [] });
  const diff: BatchDiff = { a: toSide(a), b: toSide(b), same: 0, changed: [], scores };
  const pairs = pairRows(readRows(client, a, diff.a, scores), readRows(client, b, diff.b, scores), diff);
  const read = async ([left, right]: [Row, Row]) => {
    const [before, after] = await Promise.all([readOutcome(client, left), readOutcome(client, right)]);
    return { left, right, before, after };
  };
  for await (const { left, right, before, after } of pMapIterable(pairs, read, { concurrency: 8 })) {
    diff.a.sharedUsd += left.usd;
    diff.b.sharedUsd += right.usd;
    const change = diffRow(left.key, before, after);
    if (change) diff.changed.push(change);
    else diff.same++;
    for (const [index, score] of scores.entries()) {
      scoreRow(score, left.key, left.labels[index] ?? right.labels[index], before, after);
    }
  }
  return diff;
}

async function* pairRows(left: AsyncIterable<Row>, right: AsyncIterable<Row>, diff: BatchDiff) {
  const unpaired = new Map<string, Row>();
  const keysByDigest = new Map<string | undefined, string[]>();
  for await (const row of right) {
    unpaired.set(row.key, row);
    if (row.digest && !keysByDigest.has(row.digest)) keysByDigest.set(row.digest, []);
    keysByDigest.get(row.digest)?.push(row.key);
  }
  for await (const row of left) {
    const key = unpaired.has(row.key) ? row.key : keysByDigest.get(row.digest)?.find((each) => unpaired.has(each));
    const other = unpaired.get(key ?? '');
    unpaired.delete(key ?? '');
    if (other) yield [row, other] as [Row, Row];
    else diff.a.only.push(row.key);
  }
  diff.b.only = [...unpaired.keys()];
}

/** The rows that have a run. Their cost is added to `side`. */
async function* readRows(
  client: Client,
  batch: StoredBatch,
  side: BatchDiffSide,
  scores: Score[],
): AsyncGenerator<Row> {
  for await (const rows of surveyRows(client, batch)) {
    for (const { item, run } of rows) {
      if (!run) continue;
      const { status, error, usd } = run;
      const cells = Object(item.context) as Record<string, unknown>;
      const labels = scores.map(({ column }) => cells[findName(Object.keys(cells), column) ?? '']);
      side.usd += usd;
      yield { id: item.id, key: keyOf(batch.id, item), digest: digestRow(batch, item), labels, status, error, usd };
    }
  }
}

/** A row without a key is named by a hash, which differs between two batches. Its cells outlast a change of prompt. */
function digestRow({ id, input: { table } }: StoredBatch, item: BatchItem): string | undefined {
  if (table?.key !== undefined || !/^[0-9a-f]{12}$/.test(keyOf(id, item))) return undefined;
  const content = table
    ? stringify([item.context])
    : stringify([item.stored ? item.digest : item.prompt, item.context]);
  return createHash('sha256').update(content).digest('base64');
}

async function readOutcome(client: Client, { id, status, error }: Row): Promise<RowOutcome> {
  try {
    const reader = new RunReader(client, id);
    const log = await readLog(reader);
    const { answer } = fold(toEntries(log));
    const effects = (await readCalls(reader, log)).filter(({ isEffect }) => isEffect);
    return { status, error, effects, fields: status === 'completed' && answer ? toFields(answer) : undefined };
  } catch (thrown) {
    // The survey has already called a run that cannot be read failed, and given the reason.
    if (isTransient(thrown) || status !== 'failed') throw thrown;
    return { status, error, effects: [] };
  }
}

async function openScores(client: Client, batches: StoredBatch[], expect: Expected[]): Promise<Score[]> {
  if (expect.length === 0) return [];
  const gather = async (list: (batch: StoredBatch) => Promise<string[]>) => [
    ...new Set((await Promise.all(batches.map(list))).flat()),
  ];
  const columns = await gather((batch) => listColumns(client, batch));
  const fields = await gather(async (batch) => (await findAnswerFields(client, batch)) ?? ['answer']);
  if (columns.length === 0) throw new UsageError('These batches have no columns to score by. Start them from a table.');
  return expect.map(({ column, field: given }) => {
    checkNames('The input', [findName(columns, column) ?? column], columns);
    const field = findName(fields, given);
    if (field) return { column, field, scored: 0, a: 0, b: 0, better: [], worse: [] };
    throw new UsageError(`The answers have no field ${JSON.stringify(given)}. Use one of: ${fields.join(', ')}.`);
  });
}

async function listColumns(client: Client, { input }: StoredBatch): Promise<string[]> {
  if (input.table) return input.table.columns;
  const columns = new Set<string>();
  for await (const items of readItems(client, input)) {
    for (const { context } of items) if (typeof context === 'object') for (const name in context) columns.add(name);
  }
  return [...columns];
}
