/** Starts a batch whose runs are forks of another's. The worker reads each origin when its turn comes. */
import { isDeepStrictEqual } from 'node:util';
import type { Client } from '@temporalio/client';
import pLimit from 'p-limit';
import { checkFork, FORK_OPTIONS, type ForkOptions } from '../fork.js';
import { type Link } from '../link.js';
import { newId } from '../new-id.js';
import { UsageError } from '../../common/errors.js';
import { shellWord } from '../../common/labels.js';
import { is, type Shape } from '../../common/options.js';
import { describe } from '../../history/live.js';
import { quoted } from '../../history/search.js';
import { promptToText } from '../../log/content.js';
import type { RunStatus } from '../../log/report.js';
import type { Cells } from '../../table/rows.js';
import { checkNames, fillTemplate, findName, formatRow, listPlaceholders } from '../../table/template.js';
import { listStarted, relaunchOf, type StoredBatch } from '../../history/batch/stored.js';
import { readItems } from '../../history/batch/items.js';
import { type BatchOptions, checkBatch, findEarlier, launchItems } from './launch.js';
import { type BatchFork, type BatchItem, countItems, keyOf, type Table } from '../../jobs/batch.js';
import { takesOver } from './relaunch.js';
import { surveyRows } from './results.js';

/** Up to this many rows, the server is asked about each. The search is quicker, but lags. */
const FEW_ROWS = 500;

export interface BatchForkOptions
  extends
    Pick<ForkOptions, 'step' | 'model' | 'dry' | 'live'>,
    Pick<BatchOptions, 'id' | 'first' | 'concurrency' | 'budget' | 'deadline'> {
  /** A template over the row. It follows that step or, at step 0, replaces the first prompt's text. */
  prompt?: string;
  /** Forks only the rows that have one of these statuses, and one of these keys. */
  status?: RunStatus | RunStatus[];
  key?: string | string[];
  /** Hears how many rows are left out, if any are, because the origin has no run for them. */
  onLeftOut?: (rows: number) => void;
}

const STATUS = is.oneOf('running', 'waiting', 'completed', 'failed', 'cancelled');
const { results: _results, ...ofEachRun } = FORK_OPTIONS;

export const BATCH_FORK_OPTIONS: Shape<BatchForkOptions> = {
  ...ofEachRun,
  prompt: is.string,
  first: is.number,
  concurrency: is.number,
  onLeftOut: is.function,
  status: is.either(STATUS, is.listOf(STATUS)),
  key: is.either(is.string, is.listOf(is.string)),
};

export async function forkBatch(link: Link, of: string, origin: StoredBatch, options: BatchForkOptions) {
  const { temporal } = link;
  const { id = newId('fork'), step = 0, model, prompt, dry = false, live = false, first } = options;
  checkFork({ ...options, id });
  checkBatch({ ...options, id });
  const fork: BatchFork = { of, step, dry, live, ...(model && { model }), ...(prompt !== undefined && { prompt }) };
  if (options.status) fork.statuses = [options.status].flat();
  if (options.key !== undefined) fork.keys = [options.key].flat();
  const earlier = await findEarlier(link, id);
  if (earlier && !isDeepStrictEqual(earlier.input.fork, fork)) {
    const message = `The batch ${id} exists, and is not a fork of ${of} with these options. Give this fork another id.`;
    throw new UsageError(message, { code: 'AlreadyExists' });
  }
  const replaces = !!earlier?.isOpen;
  if (earlier && replaces && !takesOver(id, earlier, first)) return { id, isNew: false };

  const { agent, table, context, labels, concurrency } = origin.input;
  const input = { concurrency, ...(earlier && relaunchOf(earlier)), agent, table, context, labels, first, fork };
  const items = forkItems(temporal, id, fork, origin, options.onLeftOut);
  return { id, isNew: await launchItems(link, id, input, items, options, replaces) };
}

async function* forkItems(
  client: Client,
  id: string,
  fork: BatchFork,
  origin: StoredBatch,
  onLeftOut: BatchForkOptions['onLeftOut'],
): AsyncGenerator<BatchItem> {
  const chosen = (fork.statuses ?? fork.keys) && (await chooseRows(client, fork, origin));
  const hasRun = chosen ? async (row: string) => chosen.has(row) : await findRuns(client, fork.of, origin);
  let forked = 0;
  for await (const items of readItems(client, origin.input)) {
    const found = await pLimit(8).map(items, (item) => hasRun(item.id));
    for (const item of items.filter((_, index) => found[index])) {
      const { context, labels, digest } = item;
      const message = fork.prompt === undefined ? undefined : toMessage(fork, item, origin.input.table);
      const prompt = (fork.step === 0 && message) || promptToText(item.prompt);
      yield {
        id: `${id}/${keyOf(fork.of, item)}`,
        origin: item.key && item.id,
        prompt,
        message,
        context,
        labels,
        digest,
      };
      forked++;
    }
  }
  if (forked === 0)
    throw new UsageError(`The batch ${fork.of} has no runs to fork: none has started, or all are gone.`);
  if (!chosen && forked < countItems(origin.input)) onLeftOut?.(countItems(origin.input) - forked);
}

async function chooseRows(
  client: Client,
  { of, statuses, keys }: BatchFork,
  origin: StoredBatch,
): Promise<Set<string>> {
  const [chosen, unseen] = [new Set<string>(), new Set(keys)];
  for await (const rows of surveyRows(client, origin)) {
    for (const { item, run } of rows) {
      if (!run || (keys && !unseen.delete(keyOf(of, item)))) continue;
      if (statuses?.includes(run.status) ?? true) chosen.add(item.id);
    }
  }
  const [missing] = unseen;
  if (missing === undefined && chosen.size > 0) return chosen;
  const what =
    missing === undefined
      ? `such row that is ${statuses?.join(' or ')}`
      : `run with the key ${JSON.stringify(missing)}`;
  throw new UsageError(`The batch ${of} has no ${what}. See its runs with: longhaul list --batch ${shellWord(of)}`);
}

async function findRuns(client: Client, batch: string, { input, memo }: StoredBatch) {
  const rows = countItems(input);
  if (rows <= FEW_ROWS) return async (id: string) => !!(await describe(client, id));
  // Listing a large batch takes long. If its runs all seem to be there, one that is gone after all fails when it starts.
  const { count } = await client.workflow.count(`WorkflowId STARTS_WITH ${quoted(`${batch}/`)}`);
  const isWhole = rows > 10 * FEW_ROWS && count >= rows && memo.counts.queued === 0 && !memo.later;
  const started = isWhole ? undefined : await listStarted(client, batch);
  return async (id: string) => started?.has(id) ?? true;
}

function toMessage({ of, step, prompt: template = '' }: BatchFork, item: BatchItem, table?: Table): string {
  const { prompt, context, stored } = item;
  const isRow = typeof context === 'object' && !!context && !Array.isArray(context);
  const cells = isRow ? (context as Cells) : { prompt: promptToText(prompt) };
  const columns = table?.columns ?? Object.keys(cells);
  const names = listPlaceholders(template);
  checkNames(`The batch ${of}`, names, columns);
  const message = fillTemplate(template, cells).toWellFormed();
  if (!message.trim()) throw new UsageError(`The row ${keyOf(of, item)} would get an empty prompt. Add some words.`);
  if (step > 0 || names.length > 0 || stored || typeof prompt !== 'string') return message;
  // The model would not see the row at all. It gets what it got before, since another column may hold the answer.
  const named = listPlaceholders(table?.template);
  const shown = named.length > 0 ? columns.filter((column) => findName(named, column)) : columns;
  return `${message}\n\n${table ? formatRow(cells, shown) : prompt}`;
}
