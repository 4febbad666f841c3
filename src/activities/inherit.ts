import { LRUCache } from 'lru-cache';
import { readLogAt } from '../history/lineage.js';
import { getConverter } from '../history/live.js';
import { countStored, storeChunks } from '../history/payloads/context.js';
import { attachClaims, copyResults, toTarget } from '../history/payloads/ownership.js';
import type { Discarded } from '../log/entries.js';
import { isOldFormat } from '../log/format.js';
import type { Carried, Item } from '../log/log.js';
import type { CarryTask } from '../log/protocol.js';
import { type SavedState, saveState } from '../log/state.js';
import { buildTranscript } from '../log/transcript.js';
import type { ActivityAttempt } from './attempt.js';

const PAGE_BYTES = 800_000;

/** Gives a new execution its context, so that it outlives its predecessor's retention. */
export class Inheritance {
  readonly #pagesByExecution = new LRUCache<string, Carried[]>({ max: 8 });

  async page(task: CarryTask, attempt: ActivityAttempt): Promise<Carried | Discarded> {
    const { execution } = attempt;
    const pages = this.#pagesByExecution.get(execution) ?? (await readPages(task, attempt));
    const carried = pages?.[task.page];
    if (carried && !carried.state) this.#pagesByExecution.set(execution, pages);
    else this.#pagesByExecution.delete(execution);
    const message = `The history of ${task.from.id} is gone, probably deleted by the namespace's retention. Start a new run.`;
    return carried ?? { type: 'discarded', final: true, error: { type: 'InvalidInput', message } };
  }
}

async function readPages(task: CarryTask, { client, runId }: ActivityAttempt): Promise<Carried[] | undefined> {
  const log = await readLogAt(client, task.from);
  if (!log) return undefined;
  const { items, state } = buildTranscript(log);
  attachClaims(items, log);
  await copyResults(client, items, runId);
  const converter = getConverter(client);
  if (!converter.externalStorage || isOldFormat(task)) return toPages(items, saveState(state));
  // A fork stores chunks of its own, so that its origin can be deleted.
  const known = task.from.id === runId ? log.find((entry) => entry.type === 'carried')?.chunks : undefined;
  const chunks = await storeChunks(converter, items, known ?? [], toTarget(client, runId));
  return chunks.length > 0
    ? [{ type: 'carried', items, chunks, state: saveState(state) }]
    : toPages(items, saveState(state));
}

/** As history holds it: without the items that are in its chunks. */
export const withoutChunked = (carried: Carried): Carried => ({
  ...carried,
  items: carried.items.slice(countStored(carried)),
});

function toPages(items: Item[], state: SavedState): Carried[] {
  const pages: Carried[] = [{ type: 'carried', items: [] }];
  let bytes = 0;
  function pageWithRoomFor(value: Item | SavedState): Carried {
    const size = Buffer.byteLength(JSON.stringify(value));
    if (bytes > 0 && bytes + size > PAGE_BYTES) {
      pages.push({ type: 'carried', items: [] });
      bytes = 0;
    }
    bytes += size;
    return pages.at(-1) as Carried;
  }
  for (const item of items) pageWithRoomFor(item).items.push(item);
  pageWithRoomFor(state).state = state;
  return pages;
}
