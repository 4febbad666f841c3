/**
 * Which of a batch's rows have had a run. A deletion or retention can take the run away, and the executions of earlier
 * launches too. So each launch stores the answer with its own rows.
 */
import type { Client } from '@temporalio/client';
import pLimit from 'p-limit';
import { toRowId } from '../../common/ids.js';
import { type ExecutionKey, readEvents } from '../events.js';
import { readInput } from '../input.js';
import { describe, getConverter } from '../live.js';
import { decode, inlineStored } from '../payloads/decode.js';
import { listExecutions, quoted } from '../search.js';
import { activityType } from '../../log/protocol.js';
import { listStarted, relaunchOf, type StoredBatch } from './stored.js';
import { load, readItems, storeItems } from './items.js';
import { type BatchInput, type BatchItem, type Carried, type Items, keyOf } from '../../jobs/batch.js';
import { listPages } from '../../jobs/queue.js';

export interface Past {
  /** The rows of earlier launches, the latest first. */
  lists: Items[];
  /** The latest digest of each of those rows. */
  digests: Map<string, string | undefined>;
  /** The ids of the rows that have had a run, and of those whose run is gone. */
  started: Set<string>;
  gone: Set<string>;
  /** The ids below the batch's that the search knows, whoever started them. */
  listed: Set<string>;
  /** The latest launch has stored all of this already. */
  isStored: boolean;
}

/** The second is that of formats 1 and 2. In format 1 a task launched one run. */
const LAUNCHES = ['launchRuns', 'launchMember'].map(activityType);
type Launched = { item: { id: string } };

/** What formats 1 and 2 carried in place of a queue. In format 1 the rows have no ids, and stand in the order of the items. */
type Members = { members?: { id?: string; status: string; isRequeued?: true }[] };

type StoredRows = Pick<BatchInput, 'items' | 'pages' | 'first' | 'removed' | 'deleted' | 'dropped'>;

export async function readPast(client: Client, batch: string): Promise<Past> {
  const lists: Items[] = [];
  const [started, gone, recorded] = [new Set<string>(), new Set<string>(), new Set<string>()];
  let [hasRecord, wasCarried] = [false, false];
  for await (const { execution, input } of readExecutions(client, batch)) {
    hasRecord ||= lists.length === 0 && !!input.deleted;
    const isKnown = wasCarried;
    wasCarried = !!input.carried;
    for await (const id of readStarts(client, execution)) started.add(id);
    // Continue-as-new has passed the rest on to an execution that was read already.
    if (isKnown) continue;
    lists.push(input, input.removed ?? {});
    if (input.carried) for await (const id of readCarriedStarts(client, input)) started.add(id);
    for await (const items of readItems(client, input.deleted ?? {})) for (const { id } of items) gone.add(id);
    // A launch of 0.1.0 or 0.2.0 has stored nothing about those before it, so their histories have to tell.
    if (input.deleted) break;
  }
  const listed = await listStarted(client, batch);
  const digests: Past['digests'] = new Map();
  for await (const { id, digest, hasRun } of readLists(client, lists)) {
    digests.set(id, digest);
    if (hasRun) recorded.add(id);
    if (hasRun || listed.has(id)) started.add(id);
  }
  const unlisted = [...started].filter((id) => !listed.has(id));
  const goneBefore = gone.size;
  await pLimit(8).map(unlisted, async (id) => (await describe(client, id)) ?? gone.add(id));
  const isStored = hasRecord && recorded.size === started.size && gone.size === goneBefore;
  return { lists, digests, started: new Set([...started, ...gone]), gone, listed, isStored };
}

/** The latest first. The search may not know of that one yet. */
async function* readExecutions(client: Client, id: string) {
  const latest = (await describe(client, id))?.workflowExecutionInfo?.execution;
  async function* listAll() {
    if (!latest) return;
    yield latest;
    for await (const { execution } of listExecutions(client, `WorkflowId = ${quoted(id)}`)) {
      if (execution?.workflowId === id && execution.runId !== latest.runId) yield execution;
    }
  }
  for await (const execution of listAll()) {
    const input = await readInput<BatchInput>(client, execution);
    if (input) yield { execution, input };
  }
}

/** The ids of the runs that this execution has started. */
async function* readStarts(client: Client, execution: ExecutionKey): AsyncGenerator<string> {
  const converter = getConverter(client);
  const events = await readEvents(client, execution);
  const done = new Set(events.map((event) => Number(event.activityTaskCompletedEventAttributes?.scheduledEventId)));
  for (const event of events.filter(({ eventId }) => done.has(Number(eventId)))) {
    const { activityType: type, input } = event.activityTaskScheduledEventAttributes ?? {};
    if (!LAUNCHES.includes(type?.name ?? '')) continue;
    await inlineStored(converter, [event]);
    const task = await decode<Launched | { runs: Launched[] }>(converter, input);
    for (const { item } of !task ? [] : 'runs' in task ? task.runs : [task]) yield item.id;
  }
}

/** The workflow forgets a row that has completed, so this gives the rows that it has read and that are not queued. */
async function* readCarriedStarts(client: Client, input: BatchInput): AsyncGenerator<string> {
  const { queue = [], members = [], unread = [] }: Partial<Carried> & Members = input.carried ?? {};
  const old = members.flatMap(({ id, status, isRequeued }, index) =>
    status === 'queued' && !isRequeued ? { id: id ?? input.items?.[index]?.id } : [],
  );
  const queued = new Set([...queue, ...old].map(({ id }) => id));
  const listIds = (items: BatchItem[], count?: number) =>
    items.slice(0, count).flatMap(({ id }) => (queued.has(id) ? [] : id));
  yield* listIds(input.items ?? [], input.first);
  for (const { claim, count } of listPages(input).filter(({ number }) => !unread.includes(number)))
    yield* listIds(await load<BatchItem[]>(client, claim), count);
}

/** Each row once, as the first of the lists has it. */
async function* readLists(client: Client, lists: Items[]): AsyncGenerator<BatchItem> {
  const seen = new Set<string>();
  const isNew = (name: string) => !seen.has(name) && !!seen.add(name);
  for (const list of lists) {
    // Launches share the pages that have not changed.
    const pages = list.pages?.filter(({ claim }) => isNew(JSON.stringify(claim)));
    for await (const items of readItems(client, { ...list, pages })) yield* items.filter(({ id }) => isNew(id));
  }
}

/** Shortens the ids that a database might not hold. A row that has run under a long id keeps it. */
export async function* fitIds(batch: string, past: Past, items: AsyncIterable<BatchItem>): AsyncGenerator<BatchItem> {
  for await (const item of items) {
    const key = keyOf(batch, item);
    const keepsId = past.started.has(item.id) || past.listed.has(item.id) || item.key !== undefined;
    const id = keepsId || key === item.id ? item.id : toRowId(batch, key);
    yield id === item.id ? item : { ...item, id, key };
  }
}

/** Stores the rows of a launch. Those that must not run, because they have run before, are kept apart from the rest. */
export async function storeRows(
  client: Client,
  batch: string,
  past: Past,
  given: AsyncIterable<BatchItem>,
  first: number | undefined,
): Promise<StoredRows> {
  const seen = new Set<string>();
  let goneFromPilot = 0;
  async function* listCurrent(): AsyncGenerator<BatchItem> {
    for await (const item of given) {
      seen.add(item.id);
      if (!past.gone.has(item.id)) yield past.started.has(item.id) ? { ...item, hasRun: true } : item;
      else if (seen.size <= (first ?? 0)) goneFromPilot++;
    }
  }
  async function* listRemoved(): AsyncGenerator<BatchItem> {
    for await (const item of readLists(client, past.lists)) {
      if (!seen.has(item.id) && past.started.has(item.id) && !past.gone.has(item.id)) yield { ...item, hasRun: true };
    }
  }
  const { items, pages } = await storeItems(client, batch, listCurrent());
  const removed = await storeItems(client, batch, listRemoved());
  const deleted = await storeItems(
    client,
    batch,
    Array.from(past.gone, (id) => ({ id, prompt: '' })),
  );
  let dropped = 0;
  for await (const { id } of fitIds(batch, past, readLists(client, past.lists.slice(0, 1)))) {
    if (!seen.has(id) && !past.started.has(id)) dropped++;
  }
  return { items, pages, first: first && first - goneFromPilot, removed, deleted, dropped };
}

/** The input that goes on with a batch that has ended, on the rows that it has. */
export async function readNextInput(client: Client, earlier: StoredBatch): Promise<BatchInput> {
  const { id, input } = earlier;
  const past = await readPast(client, id);
  if (past.isStored) return relaunchOf(earlier);
  const rows = await storeRows(client, id, past, fitIds(id, past, readLists(client, [input])), input.first);
  return { ...relaunchOf(earlier), ...rows };
}
