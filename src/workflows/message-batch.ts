import {
  ActivityFailure,
  condition,
  defineSignal,
  setHandler,
  sleep,
  upsertMemo,
  workflowInfo,
} from '@temporalio/workflow';
import { backOff } from '../common/backoff.js';
import { errorMessage } from '../common/errors.js';
import { count } from '../common/text.js';
import type { Creation } from '../jobs/activities.js';
import { drawsOn, selectFitting, sumByDay } from '../jobs/day-fit.js';
import type { Collected, MessageBatchMemo, Submission } from '../jobs/message-batch.js';
import type { Pickup } from '../log/pool.js';
import { Claims } from './claims.js';
import { RESEND, schedule, signal } from './schedule.js';

const POLL_MS = { least: 1000, most: 60_000 };
/** A message batch whose creation gave no answer, and that the API does not list by then, does not exist. */
const LISTED_WITHIN_MS = 20_000;
const NO_ROOM: Pickup = { reason: 'The daily budget has no room for a message batch.', next: 'live' };

type Ending = Omit<Collected, 'tracker'>;

const publish = (memo: MessageBatchMemo) => upsertMemo({ longhaulMessageBatch: memo });

/** Submits one message batch, follows it to its end however long that takes, and tells its ledger what it has cost. */
export async function trackMessageBatch(submission: Submission): Promise<Collected> {
  const { job, ledger, until } = submission;
  setHandler(
    defineSignal<[number]>('cancel'),
    (at) => void (submission.until = Math.min(submission.until, Number(at) || 0)),
  );
  const ending = await submitWithinDailyBudgets(submission);
  const collected = { ...ending, tracker: workflowInfo().workflowId };
  publish({ messageBatch: ending.messageBatch, usd: Object.values(ending.costs).reduce((sum, usd) => sum + usd, 0) });
  // A ledger that has cancelled this and closed has no run that waits. It reads the result when it opens again.
  const isAwaited = submission.until >= until;
  const mostTries = isAwaited ? RESEND.tries : 2;
  for (let tries = 0; !(await signal(ledger, 'collected', collected)) && tries < mostTries; tries++) {
    if (tries > 0) await sleep(backOff(tries, RESEND));
    if (isAwaited && !(await schedule('openLedger', { job, ledger }, 'Open the ledger'))) break;
  }
  return collected;
}

/** Submits only the requests whose dearest replies their daily budgets can hold, so it overshoots none. */
async function submitWithinDailyBudgets(submission: Submission): Promise<Ending> {
  const all = submission.requests;
  const claims = new Claims();
  const grants = sumByDay(all).map(
    async ({ limit, usd, top }) => [limit.ledger, await claims.ask(limit, usd, { top, isMessageBatch: true })] as const,
  );
  const requests = (submission.requests = selectFitting(all, new Map(await Promise.all(grants))));
  const ending = requests.length > 0 ? await submit(submission) : { costs: {}, failure: NO_ROOM };
  await claims.settle((day) =>
    requests.reduce((sum, each) => sum + ((drawsOn(each, day) && ending.costs[each.id]) || 0), 0),
  );
  const sent = new Set(requests);
  const skipped = all.filter((request) => !sent.has(request)).map(({ id }) => id);
  return requests.length > 0 && skipped.length > 0 ? { ...ending, skipped } : ending;
}

async function submit(submission: Submission): Promise<Ending> {
  const { kind, requests, until } = submission;
  const label = `Submit ${count(requests.length, 'request')}`;
  const creation = await schedule('createMessageBatch', { kind, requests, until }, label).catch((error: unknown) => {
    if (!(error instanceof ActivityFailure)) throw error;
    return { failure: { reason: errorMessage(error.cause) }, count: 0, sentAt: Date.now() };
  });
  return creation.failure ? { costs: {}, failure: creation.failure } : awaitResults(submission, creation);
}

/** If the creation gave no answer, any new message batch of that size may be this one. Only its results tell. */
async function awaitResults(submission: Submission, creation: Creation): Promise<Ending> {
  const { kind, requests } = submission;
  const began = Date.now();
  let ids = creation.messageBatch ? [creation.messageBatch] : [];
  let cancelledAt: number | undefined;
  // Of several, some are somebody else's, so none is cancelled.
  const isDue = () => ids.length === 1 && !cancelledAt && Date.now() >= submission.until;
  const ruledOut = new Set<string>();
  if (creation.messageBatch) publish({ messageBatch: creation.messageBatch });
  for (let isListed = !!creation.messageBatch; !isListed || ids.length > 0;) {
    const pauseMs = Math.min(Math.max((Date.now() - (cancelledAt ?? began)) / 5, POLL_MS.least), POLL_MS.most);
    const leftMs = submission.until - Date.now();
    await condition(isDue, Math.ceil(leftMs > 0 ? Math.min(pauseMs, leftMs) : pauseMs));
    if (!isListed) {
      isListed = Date.now() > began + LISTED_WITHIN_MS;
      const found = await schedule('findMessageBatch', { ...creation, kind }, 'Look for the message batch');
      ids = found.filter((id) => !ruledOut.has(id));
    }
    if (isDue()) cancelledAt = Date.now();
    const task = { kind, ids, cancel: !!cancelledAt && ids.length === 1 };
    for (const messageBatch of ids.length > 0 ? await schedule('pollMessageBatches', task, 'Poll') : []) {
      const ending = await schedule('collectResults', { kind, requests, messageBatch }, 'Collect the results');
      if (ending) return ending;
      ruledOut.add(messageBatch);
    }
    ids = ids.filter((id) => !ruledOut.has(id));
  }
  return { costs: {}, failure: { reason: 'The API has no such message batch.' } };
}
