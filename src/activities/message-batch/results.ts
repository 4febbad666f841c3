/** A message batch's results stay at the API until its runs have taken them. A worker downloads them once for all. */
import { LRUCache } from 'lru-cache';
import type { ModelClient } from '../../agent/models.js';
import { backOff } from '../../common/backoff.js';
import { explain } from '../../common/errors.js';
import type { Task } from '../../jobs/activities.js';
import { type Collected, RESULTS_LAST_MS } from '../../jobs/message-batch.js';
import { countFailure, TryAgain } from '../../log/attempt.js';
import type { BatchedResult, Pickup } from '../../log/pool.js';
import { addSpend, NO_SPEND, priceUsage } from '../../log/prices.js';
import { MessageBatches } from '../../model/message-batches.js';
import type { ActivityAttempt } from '../attempt.js';

type ById = Map<string, BatchedResult>;

/** The results are paid for, so any error is worth another try, unless the message batch is gone. */
export function persist<T>(work: Promise<T>, ifGone: T, { checkpoint, context, signal }: ActivityAttempt): Promise<T> {
  return work.catch((error: unknown) => {
    signal.throwIfAborted();
    const hasExpired = Date.now() > context.info.scheduledTimestampMs + RESULTS_LAST_MS;
    if (Reflect.get(Object(error), 'status') === 404 || hasExpired) return ifGone;
    throw new TryAgain(explain(error), backOff(countFailure(checkpoint), { firstMs: 1000, maxMs: 60_000 }));
  });
}

/** Many runs share a download, so none of them can abort it. It has time limits of its own. */
export const openApi = (client: ModelClient, betas: unknown): MessageBatches =>
  new MessageBatches(client, undefined, betas as string[] | undefined);

export class Results {
  readonly #downloads = new LRUCache<string, Promise<ById>>({
    max: 32,
    ttl: 600_000,
    ttlAutopurge: true,
    updateAgeOnGet: true,
  });

  /** Empty if the message batch is gone. */
  read(messageBatch: string, api: MessageBatches, attempt: ActivityAttempt): Promise<ById> {
    const download = this.#downloads.get(messageBatch) ?? api.download(messageBatch);
    this.#downloads.set(messageBatch, download);
    download.catch(() => this.#downloads.delete(messageBatch));
    return persist(download, new Map(), attempt);
  }

  async pickUp(id: string, pickup: Pickup, api: MessageBatches, attempt: ActivityAttempt) {
    if (!('messageBatch' in pickup)) return { result: pickup };
    const result = (await this.read(pickup.messageBatch, api, attempt)).get(id);
    return { result: result ?? { reason: 'The API no longer has the reply.' }, maxTokens: pickup.maxTokens };
  }

  forget(messageBatch: string): void {
    this.#downloads.delete(messageBatch);
  }
}

/** Nothing if none of the results is for one of these requests. */
export function priceResults(
  { kind, requests, messageBatch }: Task<'collectResults'>,
  results: ById,
): Omit<Collected, 'tracker'> | undefined {
  const costs: Collected['costs'] = {};
  const lengths: number[] = [];
  let total = NO_SPEND;
  let failure: Pickup | undefined;
  for (const { id } of requests) {
    const result = results.get(id);
    if (result && 'reason' in result) failure = result;
    else if (result) costs[id] = 0;
    if (!result || !('message' in result)) continue;
    const { usage, stop_reason: stop } = result.message;
    const spend = priceUsage(usage, kind);
    [costs[id], total] = [spend.usd, addSpend(total, spend)];
    // A reply that was cut off would have been longer, by how much nobody knows.
    lengths.push((usage.output_tokens ?? 0) * (stop === 'max_tokens' ? 4 : 1));
  }
  const usualTokens = lengths.toSorted((a, b) => a - b)[Math.floor(lengths.length * 0.9)];
  const isOurs = requests.some(({ id }) => results.has(id));
  return isOurs ? { messageBatch, costs, savedUsd: total.savedUsd, usualTokens, failure } : undefined;
}
