import { condition, setCurrentDetails } from '@temporalio/workflow';
import type { Asked } from '../log/entries.js';
import { countReserved } from '../log/pooled.js';
import type { Run } from './run.js';
import { isIdle, publish, reportSpend } from './status.js';

/** A run that waits longer for a timer gives its slot in a batch to another. */
const LONG_WAIT_MS = 60_000;

interface Wait {
  /** Names the wait's bar in the Temporal UI's timeline. */
  label?: string;
  /** What the run's page says meanwhile. Default: the label. */
  details?: string;
  /** Whether the wait has ended before its time, as by an entry in the log. */
  isOver: () => boolean;
  timer?: { until: number; onTime: () => Promise<void> };
  /** Somebody outside has to act, so the run shows as waiting. A sub-agent passes `relay` on to its parent. */
  outside?: { relay?: Asked };
}

/** The one way in which a run waits: for an approval, an answer, a message, a sleep, a retry or a message batch. It costs nothing. */
export async function wait(run: Run, { label, details = label, isOver, timer, outside }: Wait): Promise<void> {
  setCurrentDetails(details ?? '');
  if (timer && !outside) {
    const isLong = timer.until - Date.now() > LONG_WAIT_MS;
    if (run.state.pooled || (isLong && !run.input.parent)) {
      releaseSlotUntil(run, () => isOver() || Date.now() >= timer.until).catch(() => 'the run was cancelled');
    }
    const left = timer.until - Date.now();
    return left > 0 && (await condition(isOver, left, { summary: label })) ? undefined : timer.onTime();
  }
  publish(run);
  await reportSpend(run);
  const [{ parent }, relay] = [run.input, outside?.relay];
  if (parent && relay) await run.outbox.send(parent.id, 'approvalNeeded', relay);
  // Even a wait without an end gets a timer, which the Temporal UI shows as a bar that is still open.
  if (label) {
    condition(isOver, timer ? Math.max(1, timer.until - Date.now()) : '100 years', { summary: label })
      .then(() => (isOver() ? undefined : timer?.onTime()))
      .catch(() => 'the run was cancelled');
  }
  await releaseSlotUntil(run, isOver);
  publish(run);
  if (parent && relay && !run.failing) await run.outbox.send(parent.id, 'withdrawn', relay.via);
}

/** Hands the run's slot back whenever all of its calls wait, and says again if what it has in message batches changes. */
export async function releaseSlotUntil(run: Run, isOver: () => boolean): Promise<void> {
  const { input, lender, state } = run;
  const isInBatch = !!input.batch || !!input.parent?.inBatch;
  const hasNewReserve = () => isInBatch && countReserved(state) !== run.reportedReserve;
  const hasNews = () => lender.slot === 'held' || hasNewReserve();
  for (;;) {
    await condition(() => isOver() || (hasNews() && isIdle(run)));
    if (isOver()) return;
    // Another wait of this run may have been woken by the same change.
    if (!hasNews()) continue;
    await lender.release((run.reportedReserve = countReserved(state)));
    await reportSpend(run);
  }
}
