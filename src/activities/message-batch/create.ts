/** Creates a message batch. That is not idempotent, so it happens behind the fence. */
import type { Client } from '@temporalio/client';
import { LRUCache } from 'lru-cache';
import pLimit from 'p-limit';
import { backOff } from '../../common/backoff.js';
import { errorMessage } from '../../common/errors.js';
import { brief } from '../../common/text.js';
import { toEntries } from '../../history/lineage.js';
import { isTransient } from '../../history/live.js';
import { RunReader } from '../../history/reader.js';
import type { Creation, Task } from '../../jobs/activities.js';
import { countFailure, TryAgain } from '../../log/attempt.js';
import type { Pickup, Queued } from '../../log/pool.js';
import { buildTranscript } from '../../log/transcript.js';
import { isAboutMoney, readRetryAfter } from '../../model/errors.js';
import { MAX_CREATION_MS, type MessageBatches } from '../../model/message-batches.js';
import { type ModelRequest, stepRequest } from '../../model/request.js';
import { markCache } from '../../model/route/index.js';
import { sanitise } from '../../settings/sanitise.js';
import type { ActivityAttempt } from '../attempt.js';
import { fence, giveWayToOwner } from '../fence.js';

/** With these, a back end says that it has no message batches, or none for this key. */
const NO_BATCHES = [403, 404, 405, 501];

/** The requests that this worker has queued. Any other is built again from its run's log. */
export class Requests {
  readonly #queued = new LRUCache<string, ModelRequest>({ maxSize: 64e6, ttl: 3_600_000 });

  remember = ({ id, bytes }: Queued, request: ModelRequest): void =>
    void this.#queued.set(id, request, { size: bytes });

  /** Nothing if the run no longer waits for it. */
  async take(client: Client, run: string, id: string): Promise<ModelRequest | undefined> {
    const known = this.#queued.get(id);
    this.#queued.delete(id);
    return (
      known ??
      rebuild(new RunReader(client, run), id).catch((error: unknown) => {
        if (isTransient(error)) throw error;
        return undefined;
      })
    );
  }
}

async function rebuild(reader: RunReader, id: string): Promise<ModelRequest | undefined> {
  const { current, ending } = await reader.snapshot();
  const { state, items } = buildTranscript(toEntries(await reader.log(current, Infinity)));
  const { pooled, inbox } = state;
  if (ending || pooled?.id !== id) return undefined;
  return markCache(stepRequest({ items, state: { ...state, inbox: inbox.slice(0, pooled.heard) } }), pooled.marks);
}

export async function createMessageBatch(
  task: Task<'createMessageBatch'>,
  known: Requests,
  api: MessageBatches,
  attempt: ActivityAttempt,
): Promise<Creation> {
  const { client, checkpoint, context } = attempt;
  await giveWayToOwner(checkpoint);
  const unknown = { count: task.requests.length, sentAt: context.info.scheduledTimestampMs };
  if (checkpoint.running) return checkpoint.creation ?? unknown;
  if (task.until <= Date.now()) return { ...unknown, failure: { reason: 'Its time was up before the API took it.' } };
  const built = await pLimit(8).map(task.requests, async ({ id, run, maxTokens }) => {
    const request = await known.take(client, run, id);
    return request ? [{ id, request: { ...request, max_tokens: maxTokens ?? request.max_tokens } }] : [];
  });
  const requests = built.flat();
  if (requests.length === 0) return { ...unknown, failure: { reason: 'The request could not be built.' } };
  // If the answer is lost, only a message batch that is newer than this one can be ours.
  const creation = { count: requests.length, after: await api.findNewest().catch(() => undefined), sentAt: Date.now() };
  checkpoint.creation = creation;
  await fence(attempt, { timeoutMs: MAX_CREATION_MS, idempotent: false });
  try {
    return { ...creation, messageBatch: await api.create(requests) };
  } catch (error) {
    const { status = 500 } = Object(error) as { status?: number };
    if (status === 408 || (status >= 500 && status !== 501 && status !== 529)) return creation;
    checkpoint.running = undefined;
    return { ...creation, failure: judgeRefusal(error, attempt) };
  }
}

function judgeRefusal(error: unknown, { checkpoint }: ActivityAttempt): Pickup {
  const {
    status = 0,
    headers,
    apiMessage,
  } = Object(error) as { status?: number; headers?: Headers; apiMessage?: string };
  const message = brief(sanitise(apiMessage ?? errorMessage(error)), 300);
  if (isAboutMoney(error)) return { error: { type: 'billing_error', message } };
  const reason = `The API took no message batch: ${message}`;
  if (status !== 429 && status !== 529) return { reason, ...(NO_BATCHES.includes(status) && { isRefused: true }) };
  const delayMs = readRetryAfter(headers) ?? backOff(countFailure(checkpoint), { firstMs: 1000, maxMs: 60_000 });
  throw new TryAgain(reason, Math.min(60_000, delayMs));
}
