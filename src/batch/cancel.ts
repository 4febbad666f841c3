/** What a batch's workflow does once it is cancelled. */
import { allHandlersFinished, CancellationScope, condition, workflowInfo } from '@temporalio/workflow';
import { announceBatchEnd } from '../workflows/end.js';
import { schedule, signal } from '../workflows/schedule.js';
import type { Allowance, BatchInput } from './protocol.js';
import { publish } from './publish.js';
import type { Scheduler } from './scheduler.js';

const PAGE = 200;
const STOPS_WITHIN_MS = 60_000;
const MS_PER_CANCEL = 100;
const WAS_CANCELLED = 'It was being cancelled. Resume this run to go on.';

const listOpen = (scheduler: Scheduler) => scheduler.ids('running', 'asking', 'batched', 'waiting');

export function cancelBatch(scheduler: Scheduler, input: BatchInput): Promise<void> {
  return CancellationScope.nonCancellable(async () => {
    const open = listOpen(scheduler);
    await cancelRuns(scheduler, open);
    await awaitRuns(scheduler, STOPS_WITHIN_MS + open.length * MS_PER_CANCEL);
    scheduler.markCancelled(listOpen(scheduler));
    publish(scheduler);
    await announceBatchEnd(input, scheduler.memo(), 'cancelled');
    await refuseQuestions(scheduler, WAS_CANCELLED);
  });
}

async function cancelRuns(scheduler: Scheduler, open: string[]): Promise<void> {
  // The cancel is their answer.
  scheduler.takeAsking();
  if (scheduler.ids('batched').length > 0) {
    await schedule('cancelMessageBatches', { job: workflowInfo().workflowId }, 'Cancel the message batches');
  }
  for (let from = 0; from < open.length; from += PAGE) {
    const page = open.slice(from, from + PAGE);
    // A run whose launch the cancel has cut off will never report.
    const missing = new Set(await schedule('cancelMembers', page, 'Cancel the runs'));
    // One that asks has been started again since.
    scheduler.markCancelled(scheduler.ids('running', 'batched', 'waiting').filter((id) => missing.has(id)));
    publish(scheduler);
  }
}

/** A resume right after would take runs that are still stopping for ones at work. */
async function awaitRuns(scheduler: Scheduler, ms: number): Promise<void> {
  const until = Date.now() + ms;
  const isAsked = () => scheduler.ids('asking').length > 0;
  for (;;) {
    await condition(() => listOpen(scheduler).length === 0 || isAsked(), Math.max(1, until - Date.now()));
    if (!isAsked()) return;
    await refuseQuestions(scheduler, WAS_CANCELLED);
  }
}

/** A run whose question the batch has heard would wait for the answer even after the batch has closed. */
export async function refuseQuestions(scheduler: Scheduler, refused: string): Promise<void> {
  const answer: Allowance = { refused };
  do {
    await Promise.all(scheduler.takeAsking(PAGE).map((id) => signal(id, 'allowance', answer)));
    await awaitRefusals();
  } while (scheduler.ids('asking').length > 0);
}

/** Temporal drops a signal whose sender has closed, as the one that refuses a run that the batch does not have. */
export async function awaitRefusals(): Promise<void> {
  if (!allHandlersFinished()) await CancellationScope.nonCancellable(() => condition(allHandlersFinished));
}
