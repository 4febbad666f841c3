import type { Client } from '@temporalio/client';
import { LRUCache } from 'lru-cache';
import { readLogAt } from '../history/lineage.js';
import { attachClaims, copyResults } from '../history/payloads/ownership.js';
import type { Discarded } from '../log/entries.js';
import type { Origin } from '../log/input.js';
import type { Carried, Item } from '../log/log.js';
import { saveState } from '../log/state.js';
import { buildTranscript } from '../log/transcript.js';
import type { ActivityAttempt } from './attempt.js';

const PAGE_BYTES = 800_000;

/** Copies a context into a new execution, a page at a time, so that it outlives its predecessor's retention. */
export class Inheritance {
  readonly #pagesByExecution = new LRUCache<string, Carried[]>({ max: 8 });

  async page(
    from: Origin,
    page: number,
    { client, context, execution }: ActivityAttempt,
  ): Promise<Carried | Discarded> {
    const pages = this.#pagesByExecution.get(execution) ?? (await pagesAt(client, from));
    const carried = pages?.[page];
    if (carried && !carried.state) this.#pagesByExecution.set(execution, pages);
    else this.#pagesByExecution.delete(execution);
    const message = `The history of ${from.id} is gone, probably deleted by the namespace's retention. Start a new run.`;
    if (carried) await copyResults(client, carried.items, context.info.workflowExecution?.workflowId ?? '');
    return carried ?? { type: 'discarded', final: true, error: { type: 'InvalidInput', message } };
  }
}

async function pagesAt(client: Client, from: Origin): Promise<Carried[] | undefined> {
  const log = await readLogAt(client, from);
  if (!log) return undefined;
  const { items, state: whole } = buildTranscript(log);
  const state = saveState(whole);
  attachClaims(items, log);
  const pages: Carried[] = [{ type: 'carried', items: [] }];
  let bytes = 0;
  function pageWithRoomFor(value: Item | typeof state): Carried {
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
