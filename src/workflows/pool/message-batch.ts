import { condition, defineSignal, setHandler, sleep, upsertMemo } from '@temporalio/workflow';
import { type MessageBatchMemo, RESULTS_LAST_MS, type Submission } from '../../log/pool.js';
import { schedule } from '../schedule.js';

const POLL_MS = { least: 1000, most: 60_000 };
/** A message batch whose creation gave no answer, and that the API does not list by then, does not exist. */
const LISTED_WITHIN_MS = 20_000;
const NO_RESULT = 'The message batch gave no reply to this request.';

/** The requests whose runs have stopped waiting, and those whose runs have been resumed since. */
interface Runs {
  left: Set<string>;
  joined: Set<string>;
}

interface Delivery {
  messageBatch?: string;
  /** The cost of each reply that found its run closed. */
  unclaimed: Record<string, number>;
}

/** Tracks one message batch, and brings each result to its run. It keeps a stopped run's reply for a resume. */
export async function trackMessageBatch(submission: Submission): Promise<void> {
  const { kind, tickets, sentAt } = submission;
  const runs: Runs = { left: new Set(), joined: new Set() };
  setHandler(defineSignal<[string[]]>('leave'), (ids) => [ids].flat().forEach((id) => runs.left.add(id)));
  setHandler(defineSignal('cancel'), () => tickets.forEach(({ id }) => runs.left.add(id)));
  setHandler(defineSignal<[string[]]>('join'), (ids) =>
    [ids].flat().forEach((id) => (runs.left.delete(id), runs.joined.add(id))),
  );

  const delivery = await awaitResults(submission, runs);
  const hasJoined = () => runs.joined.size > 0;
  for (;;) {
    const costs = Object.values(delivery.unclaimed);
    const memo: MessageBatchMemo = { unclaimedUsd: costs.reduce((sum, usd) => sum + usd, 0) };
    upsertMemo({ longhaulMessageBatch: memo });
    const { messageBatch } = delivery;
    if (costs.length > 0) await condition(hasJoined, Math.max(1, sentAt + RESULTS_LAST_MS - Date.now()));
    else if (messageBatch) await schedule('deleteMessageBatch', { kind, messageBatch }, 'Delete it at the API');
    if (!hasJoined()) return;
    // A batch resumes many runs at once, and one download should serve them all.
    await sleep(POLL_MS.least);
    const joiners = tickets.filter(({ id }) => runs.joined.has(id));
    runs.joined.clear();
    await deliverAgain({ ...submission, tickets: joiners }, delivery);
  }
}

/** If the creation gave no answer, any message batch of that size may be this one. Only its results tell. */
async function awaitResults(submission: Submission, runs: Runs): Promise<Delivery> {
  const { kind, tickets, sentAt, messageBatch: known } = submission;
  let { until } = submission;
  const ruledOut = new Set<string>();
  const began = Date.now();
  let cancelledAt: number | undefined;
  // A message batch that may be somebody else's is never cancelled.
  const isDue = () => !!known && !cancelledAt && (runs.left.size >= tickets.length || Date.now() >= until);
  for (;;) {
    const pauseMs = Math.min(Math.max((Date.now() - (cancelledAt ?? began)) / 5, POLL_MS.least), POLL_MS.most);
    await condition(isDue, Math.ceil(until > Date.now() ? Math.min(pauseMs, until - Date.now()) : pauseMs));
    if (isDue()) cancelledAt = Date.now();
    const search = { kind, sentAt, count: tickets.length };
    const found = known ? [known] : await schedule('findMessageBatches', search, 'Look for the message batch');
    const ids = found.filter((id) => !ruledOut.has(id));
    if (ids.length === 0 && (known || Date.now() > began + LISTED_WITHIN_MS)) break;
    const { ended, deadline = Infinity } = await schedule(
      'checkMessageBatches',
      { kind, ids, cancel: !!cancelledAt },
      'Poll',
    );
    // A resume may have moved the deadline forward.
    until = Math.min(submission.until, (sentAt + deadline) / 2);
    for (const messageBatch of ended) {
      runs.joined.clear();
      const unclaimed = await schedule('deliverResults', { kind, tickets, messageBatch }, 'Deliver the results');
      if (unclaimed) return { messageBatch, unclaimed };
      ruledOut.add(messageBatch);
    }
  }
  await schedule('returnRequests', { tickets, reason: 'The API has no such message batch.' }, 'Return the requests');
  return { unclaimed: {} };
}

async function deliverAgain({ kind, tickets }: Submission, { messageBatch, unclaimed }: Delivery): Promise<void> {
  const paid = tickets.filter(({ id }) => id in unclaimed);
  const task = messageBatch && paid.length > 0 && { kind, tickets: paid, messageBatch };
  const stillUnclaimed = task && (await schedule('deliverResults', task, 'Deliver to resumed runs'));
  for (const { id } of paid) if (stillUnclaimed && !(id in stillUnclaimed)) delete unclaimed[id];
  // A run that has its result ignores a second one.
  const others = stillUnclaimed ? tickets.filter((ticket) => !paid.includes(ticket)) : tickets;
  if (others.length > 0)
    await schedule('returnRequests', { tickets: others, reason: NO_RESULT }, 'Return the requests');
}
