/** Starts a batch: for the first time, with more rows, or to go on. */
import type { Agent } from '../agent/agent.js';
import { checkBudget, checkId, checkLabels, type Link, newId } from '../client/link.js';
import { UsageError } from '../common/errors.js';
import { readDeadline, type When } from '../common/time.js';
import { describe, isOpen } from '../history/live.js';
import { removePayloads } from '../history/payloads/ownership.js';
import type { RunInput } from '../log/input.js';
import { type Budget, DEFAULT_BUDGET } from '../log/spec.js';
import { findDeleted, readBatch, relaunchOf, startBatch, type StoredBatch } from './history.js';
import { type GivenItems, toItems } from './intake.js';
import { readItems, storeItems } from './items.js';
import { type BatchInput, type BatchItem, type BatchLimits, countItems, type Items, type Table } from './protocol.js';
import { checkSameAgent, checkSameNaming, checkSameOwner, refuseChanged, takesOver } from './relaunch.js';
import { Scheduler } from './scheduler.js';

export const MAX_CONCURRENCY = 500;

export interface LimitOptions {
  /** Runs at work at one time. One that waits for a person does not count. Default 10. */
  concurrency?: number;
  /** `usd` is for all runs together, 25 by default. `steps` is for each. */
  budget?: Partial<Budget>;
  /** Until then, requests may go in message batches, at half the price. */
  deadline?: When;
}

export interface BatchOptions extends LimitOptions, Pick<RunInput, 'context' | 'labels'> {
  id?: string;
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
  const { temporal } = link;
  const { id = newId('batch'), table, first } = options;
  const name = typeof agent === 'object' ? agent.name : agent;
  checkOptions({ ...options, id });
  const description = await describe(temporal, id);
  const earlier = description && (await readBatch(temporal, id));
  if (description && !earlier) throw notABatch(id);
  const before = earlier && relaunchOf(earlier);
  if (before?.fork) throw new UsageError(`${id} is a fork of ${before.fork.of}. Give the batch another id.`);
  if (before && name !== undefined) await checkSameAgent(link, id, name, before);
  if (before) checkSameNaming(id, table, before.table);
  if (before) checkSameOwner(id, options, before);
  const replaces = !!earlier && isOpen(description);
  if (replaces && !takesOver(id, earlier, first)) return { id, isNew: false };

  const { context = before?.context, labels = before?.labels } = options;
  const items = refuseChanged(temporal, id, before, toItems(link, given, { batch: id, agent, context }));
  const stored = await storeNewItems(link, id, items);
  const input = {
    ...before,
    deadline: undefined,
    items: undefined,
    pages: undefined,
    ...stored,
    agent: name ?? before?.agent,
  };
  return { id, isNew: await launch(link, id, { ...input, context, labels, table, first }, options, replaces) };
}

export const notABatch = (id: string): UsageError =>
  new UsageError(`${id} is not a batch. Give the batch another id.`, { code: 'AlreadyExists' });

export function checkOptions(options: BatchOptions & { id: string }): void {
  const { id, first = 1, labels, table, context } = options;
  checkId(id);
  checkLabels(labels);
  mergeLimits({}, options);
  if (!Number.isInteger(first) || first < 1) throw new UsageError(`A pilot has 1 row or more, not ${first}.`);
  const shadowed = table?.columns.find((column) => Object.hasOwn(Object(context), column));
  if (shadowed) throw new UsageError(`Both the context and the table have "${shadowed}". Rename one of them.`);
}

/** If that fails, no batch owns what was stored so far, and no deletion would ever find it. */
export function storeNewItems({ temporal }: Link, id: string, items: AsyncIterable<BatchItem>): Promise<Items> {
  return storeItems(temporal, id, items).catch(async (error: unknown) => {
    if (!(await describe(temporal, id))) await removePayloads(temporal, [id], []);
    throw error;
  });
}

/** Starts a batch that has ended again, for its runs that failed, were cancelled or never started. False if it is open. */
export async function relaunch(link: Link, id: string, earlier: StoredBatch, options: LimitOptions): Promise<boolean> {
  const input = { ...relaunchOf(earlier), resume: true };
  const deleted = await findDeleted(link.temporal, id);
  async function* keptItems() {
    for await (const items of readItems(link.temporal, earlier.input))
      yield* items.filter(({ id }) => !deleted.has(id));
  }
  if (deleted.size > 0) {
    const kept = await storeItems(link.temporal, id, keptItems());
    const first = input.first && Math.max(0, input.first - (countItems(input) - countItems(kept)));
    Object.assign(input, { items: undefined, pages: undefined, ...kept, first });
  }
  return launch(link, id, input, options);
}

export function launch(
  link: Link,
  id: string,
  base: Partial<BatchInput>,
  options: LimitOptions,
  replaces = false,
): Promise<boolean> {
  const input: BatchInput = { ...base, ...mergeLimits(base, options) };
  const memo = { ...new Scheduler(input).memo(), usd: input.spentBefore ?? 0, projection: undefined };
  return startBatch(link.temporal, link.taskQueue, id, input, memo, replaces);
}

/** What the options do not set stays as it was. */
export function mergeLimits(before: Partial<BatchLimits>, options: LimitOptions): BatchLimits {
  const { budget, concurrency = before.concurrency ?? 10 } = options;
  checkBudget(budget);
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
