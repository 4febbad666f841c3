/** Creates a message batch. That is not idempotent, so it happens behind the fence. */
import type { Client } from '@temporalio/client';
import pLimit from 'p-limit';
import { backOff } from '../../common/backoff.js';
import { errorMessage } from '../../common/errors.js';
import { brief } from '../../common/text.js';
import { toEntries } from '../../history/lineage.js';
import { isTransient } from '../../history/live.js';
import { RunReader } from '../../history/reader.js';
import { countFailure, TryAgain } from '../../log/attempt.js';
import type { PoolTask, Submission, Ticket } from './protocol.js';
import { buildTranscript } from '../../log/transcript.js';
import { readRetryAfter } from '../../model/errors.js';
import { MAX_CREATION_MS, type MessageBatches } from '../../model/message-batches.js';
import { type ModelRequest, stepRequest } from '../../model/request.js';
import { markCache } from '../../model/route/index.js';
import { sanitise } from '../../settings/sanitise.js';
import type { ActivityAttempt } from '../attempt.js';
import { fence, giveWayToOwner } from '../fence.js';
import { returnAll, RUNS_AT_ONCE } from './tell.js';

/** With these, a back end says that it has no message batches, or none for this key. */
const NO_BATCHES = [403, 404, 405, 501];

export async function submitRequests(
  { kind, tickets }: PoolTask<'submitRequests'>,
  api: MessageBatches,
  attempt: ActivityAttempt,
): Promise<Submission | undefined> {
  const { client, checkpoint, context } = attempt;
  function toSubmission(messageBatch?: string): Submission {
    const { at = context.info.scheduledTimestampMs, skipped } = checkpoint.submission ?? {};
    const sent = tickets.filter((_, index) => !skipped?.includes(index));
    const until = Math.min(...sent.map((ticket) => ticket.until));
    return { kind, tickets: sent.map(({ id, run }) => ({ id, run })), sentAt: at, until, messageBatch };
  }

  await giveWayToOwner(checkpoint);
  if (checkpoint.running) return toSubmission();
  const built = await pLimit(RUNS_AT_ONCE).map(tickets, (ticket) => buildRequest(client, ticket));
  const requests = tickets.flatMap(({ id }, index) => (built[index] ? { id, request: built[index] } : []));
  if (requests.length === 0) return undefined;
  checkpoint.submission = { at: Date.now(), skipped: built.flatMap((request, index) => (request ? [] : index)) };
  await fence(attempt, { timeoutMs: MAX_CREATION_MS, idempotent: false });
  try {
    return toSubmission(await api.create(requests));
  } catch (error) {
    const { status = 500, headers } = Object(error) as { status?: number; headers?: Headers };
    const mayExist = status === 408 || (status >= 500 && status !== 501 && status !== 529);
    if (mayExist) return toSubmission();
    checkpoint.running = undefined;
    const reason = `The API took no message batch: ${brief(sanitise(errorMessage(error)), 300)}`;
    if (status === 429 || status === 529) {
      throw new TryAgain(
        reason,
        Math.min(
          60_000,
          readRetryAfter(headers) ?? backOff(countFailure(checkpoint), { firstMs: 1000, maxMs: 60_000 }),
        ),
      );
    }
    await returnAll(client, toSubmission().tickets, {
      reason,
      ...(NO_BATCHES.includes(status) && { isRefused: true }),
    });
    return undefined;
  }
}

/** Builds the request from its run's log. There is none if the run no longer waits for it, or is told not to. */
async function buildRequest(client: Client, ticket: Ticket): Promise<ModelRequest | undefined> {
  try {
    const reader = new RunReader(client, ticket.run);
    const { current, ending } = await reader.snapshot();
    const { state, items } = buildTranscript(toEntries(await reader.log(current, Infinity)));
    const { pooled, inbox } = state;
    if (ending || pooled?.id !== ticket.id || pooled.tracker || pooled.returned) return undefined;
    if (ticket.until <= Date.now()) throw new Error('Its time was up.');
    return markCache(stepRequest({ items, state: { ...state, inbox: inbox.slice(0, pooled.heard) } }), pooled.marks);
  } catch (error) {
    if (isTransient(error)) throw error;
    await returnAll(client, [ticket], { reason: `The request did not go in a message batch. ${errorMessage(error)}` });
    return undefined;
  }
}
