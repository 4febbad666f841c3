/** Starts a batch: for the first time, with more rows, or to go on. */
import type { Agent } from '../../agent/agent.js';
import { BUDGET } from '../../agent/budget.js';
import { checkId, checkLabels, type Link } from '../link.js';
import { newId } from '../new-id.js';
import { UsageError } from '../../common/errors.js';
import { shellWord } from '../../common/labels.js';
import { is, type Shape } from '../../common/options.js';
import { readDeadline, type When } from '../../common/time.js';
import { describe, isOpen } from '../../history/live.js';
import { storeAndStart } from '../../history/payloads/starts.js';
import { isMarkedAsUsed, markAsUsed } from '../../history/payloads/used-ids.js';
import { FORMAT } from '../../log/format.js';
import type { RunInput } from '../../log/input.js';
import { type Budget, DEFAULT_BUDGET } from '../../log/spec.js';
import { chooseFormat, readBatch, relaunchOf, startBatch, type StoredBatch } from '../../history/batch/stored.js';
import { type GivenItems, toItems } from './intake.js';
import { fitIds, readNextInput, readPast, storeRows } from '../../history/batch/past.js';
import type { BatchInput, BatchItem, BatchLimits, Table } from '../../jobs/batch.js';
import {
  checkSameAgent,
  checkSameManner,
  checkSameNaming,
  checkSameOwner,
  refuseChanged,
  takesOver,
} from './relaunch.js';
import { Scheduler } from '../../jobs/scheduler.js';

export const MAX_CONCURRENCY = 500;

export interface LimitOptions {
  /** Runs at work at one time. One that waits for a person does not count. Default 10. */
  concurrency?: number;
  /** `usd` is for all runs together, 25 by default. `steps` is for each. */
  budget?: Partial<Budget>;
  /** Until then, requests may go in message batches, at half the price. */
  deadline?: When;
}

export const LIMIT_OPTIONS: Shape<LimitOptions> = { concurrency: is.number, budget: BUDGET, deadline: is.when };

export interface BatchOptions extends LimitOptions, Pick<RunInput, 'context' | 'labels'> {
  id?: string;
  /** Another model, as `NAME` or `NAME:EFFORT`. It answers alone, with no escalation or fallback. */
  model?: string;
  /** A call that is not idempotent or needs approval is held: it does not run, and nobody is asked. */
  dry?: boolean;
  /** A pilot: only so many items get a run. Launched again without this, the batch runs the rest. */
  first?: number;
  /** The columns of the items' contexts, which `csv()` puts before the results. */
  table?: Table;
}

export async function launchBatch(
  link: Link,
  agent: Agent | string | undefined,
  given: GivenItems,
  options: BatchOptions,
): Promise<{ id: string; isNew: boolean }> {
  const { id = newId('batch'), table, first } = options;
  const name = typeof agent === 'object' ? agent.name : agent;
  checkBatch({ ...options, id });
  const earlier = await findEarlier(link, id);
  const before = earlier && relaunchOf(earlier);
  if (before?.fork) throw new UsageError(`${id} is a fork of ${before.fork.of}. Give the batch another id.`);
  if (before && name !== undefined) await checkSameAgent(link, id, name, before);
  if (before) checkSameNaming(id, table, before.table);
  if (before) checkSameOwner(id, options, before);
  if (before) checkSameManner(id, options, before);
  const replaces = !!earlier?.isOpen;
  if (earlier && replaces && !takesOver(id, earlier, first)) return { id, isNew: false };

  const { context = before?.context, labels = before?.labels } = options;
  const manner = { model: options.model ?? before?.model, dry: options.dry || undefined };
  const items = toItems(link, given, { batch: id, agent, context, labels });
  const input = { ...before, agent: name ?? before?.agent, context, labels, table, first, ...manner };
  return { id, isNew: await launchItems(link, id, input, items, options, replaces) };
}

/** The batch that has this id, if there is one. An id that no batch may take is refused. */
export async function findEarlier({ temporal }: Link, id: string) {
  // The mark is read first, since another launch may start the batch and mark it at any moment.
  const wasUsed = isMarkedAsUsed(temporal, id);
  const description = await describe(temporal, id);
  if (!description && wasUsed) {
    throw new UsageError(
      `The batch ${id} has expired or was deleted by a filter, so rows that it has run would run again. Give this batch another id, or free that one with: longhaul delete ${shellWord(id)}`,
      { code: 'AlreadyExists' },
    );
  }
  if (!description) return undefined;
  const earlier = await readBatch(temporal, id);
  if (!earlier) throw notABatch(id);
  return { ...earlier, isOpen: isOpen(description) };
}

export const notABatch = (id: string): UsageError =>
  new UsageError(`${id} is not a batch. Give the batch another id.`, { code: 'AlreadyExists' });

export function checkBatch(options: BatchOptions & { id: string }): void {
  const { id, first = 1, labels, table, context } = options;
  checkId(id);
  checkLabels(labels);
  mergeLimits({}, options);
  if (!Number.isInteger(first) || first < 1) throw new UsageError(`A pilot has 1 row or more, not ${first}.`);
  const shadowed = table?.columns.find((column) => Object.hasOwn(Object(context), column));
  if (shadowed) throw new UsageError(`Both the context and the table have "${shadowed}". Rename one of them.`);
}

/** Stores the items, and starts the batch on them. */
export async function launchItems(
  link: Link,
  id: string,
  base: Partial<BatchInput>,
  given: AsyncIterable<BatchItem>,
  options: LimitOptions,
  replaces: boolean,
): Promise<boolean> {
  const { temporal } = link;
  const past = await readPast(temporal, id);
  const items = refuseChanged(temporal, id, past, fitIds(id, past, given));
  return storeAndStart(temporal, {
    id,
    labels: base.labels,
    store: () => storeRows(temporal, id, past, items, base.first),
    start: (rows) => launch(link, id, { ...base, ...rows, deadline: undefined }, options, replaces),
  });
}

/** Starts a batch that has ended again, for its runs that failed, were cancelled or never started. False if it is open. */
export async function relaunch(link: Link, id: string, earlier: StoredBatch, options: LimitOptions): Promise<boolean> {
  return launch(link, id, { ...(await readNextInput(link.temporal, earlier)), resume: true }, options);
}

async function launch(
  link: Link,
  id: string,
  base: Partial<BatchInput>,
  options: LimitOptions,
  replaces = false,
): Promise<boolean> {
  const format = base.relaunch ? await chooseFormat(link.temporal, id, base) : FORMAT;
  const input: BatchInput = { ...base, format, ...mergeLimits(base, options) };
  const counted = new Scheduler(input, Date.now()).memo(Date.now());
  const memo = { ...counted, usd: input.spentBefore ?? 0, tracked: input.tracked, projection: undefined };
  const isNew = await startBatch(link.temporal, link.taskQueue, id, input, memo, replaces);
  if (isNew) await markAsUsed(link.temporal, id);
  return isNew;
}

/** What the options do not set stays as it was. */
export function mergeLimits(before: Partial<BatchLimits>, options: LimitOptions): BatchLimits {
  const { budget, concurrency = before.concurrency ?? 10 } = options;
  if (!Number.isInteger(concurrency) || concurrency < 1 || concurrency > MAX_CONCURRENCY) {
    throw new UsageError(`The concurrency must be a whole number from 1 to ${MAX_CONCURRENCY}, not ${concurrency}.`);
  }
  return {
    concurrency,
    usd: budget?.usd ?? before.usd ?? DEFAULT_BUDGET.usd,
    needsPrice: budget?.usd ? true : before.needsPrice,
    steps: budget?.steps ?? before.steps,
    deadline: readDeadline(options.deadline) ?? ((before.deadline ?? 0) > Date.now() ? before.deadline : undefined),
  };
}
