import {
  ActivityFailure,
  type ActivityOptions,
  ApplicationFailure,
  CancellationScope,
  getExternalWorkflowHandle,
  isCancellation,
  scheduleActivity,
} from '@temporalio/workflow';
import type { JobActivities } from '../jobs/activities.js';
import { FORMAT } from '../log/format.js';
import type { StoredOutcome } from '../log/migrate.js';
import { type Activities, activityType } from '../log/protocol.js';
import type { LaunchActivities } from '../log/schedule.js';

type All = Activities & JobActivities & LaunchActivities;

/** Activities count their own tries and time, so Temporal's limits only have to notice a dead worker. */
const OPTIONS: ActivityOptions = {
  startToCloseTimeout: '30 days',
  heartbeatTimeout: '5 seconds',
  retry: { initialInterval: '100 ms', backoffCoefficient: 1.2, maximumInterval: '1 second' },
  cancellationType: 'WAIT_CANCELLATION_COMPLETED',
};

export function schedule<Name extends keyof All>(
  name: Name,
  task: Parameters<All[Name]>[0],
  summary: string,
  options?: ActivityOptions,
): Promise<Awaited<ReturnType<All[Name]>>> {
  return scheduleActivity(activityType(name), [{ ...task, format: FORMAT }], {
    ...OPTIONS,
    ...options,
    summary,
  });
}

/**
 * An activity whose outcome is bad fails with it, so that the UI shows it in red. One that a Reset cut off has no
 * outcome, and the loop comes round to the same work again.
 */
export function readFailedOutcome(error: unknown): StoredOutcome | undefined {
  if (!(error instanceof ActivityFailure) || isCancellation(error)) throw error;
  return error.cause instanceof ApplicationFailure
    ? (error.cause.details?.[0] as StoredOutcome | undefined)
    : undefined;
}

/** Gives whether the signal arrived. The receiver may have ended, which harms no sender. */
export function signal(id: string, name: string, value: unknown): Promise<boolean> {
  return CancellationScope.nonCancellable(() => getExternalWorkflowHandle(id).signal(name, value)).then(
    () => true,
    () => false,
  );
}

/** Schedules an activity whose input is an entry of the log. Nothing waits for it. */
export function record<Name extends keyof All>(name: Name, task: Parameters<All[Name]>[0], summary: string): void {
  schedule(name, task, summary, { cancellationType: 'ABANDON' }).catch(() => 'shown in red in the UI');
}

/** For a signal to a ledger, which refuses any while it has too many. */
export const RESEND = { tries: 6, firstMs: 250, maxMs: 60_000 };

/** For a question to a ledger, whose answer may be lost. */
export const ASK_AGAIN_MS = { firstMs: 60_000, factor: 4, maxMs: 3_600_000 };
