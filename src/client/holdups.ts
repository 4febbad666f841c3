import type { RunError } from '../common/errors.js';
import { iso } from '../common/text.js';
import { describe } from '../history/live.js';
import { findTracker, readTrackerMemo } from '../history/message-batches.js';
import { RunReader, type Snapshot } from '../history/reader.js';
import { isExternal, pendingRequests } from '../log/approvals.js';
import type { Delegated } from '../log/entries.js';
import { callAt, type RunState, turnIsOver } from '../log/state.js';
import type { Link } from './link.js';
import { findRetryReason, readPendingActivities } from './pending.js';
import { listWorkers } from './service/workers.js';

/** A reason why an open run is not moving, or what it is busy with. Times are ISO 8601. */
export type Holdup =
  | { type: 'noWorker'; taskQueue: string }
  | { type: 'workerFails'; attempt: number }
  | { type: 'retry'; callId?: string; attempt: number; reason: string; at: string }
  | { type: 'sleep'; callId: string; until: string }
  | { type: 'approval'; callId: string }
  | { type: 'answer'; callId: string }
  | { type: 'message' }
  | { type: 'subagent'; callId: string; id: string; error?: RunError; isProgram?: true }
  | { type: 'batch'; id: string }
  | { type: 'model' }
  | { type: 'verify' }
  | { type: 'messageBatch'; id?: string; until: string; problem?: string }
  /** The API's or, with `callId`, that of the call's tool. */
  | { type: 'rateLimit'; callId?: string; tool?: string; until?: string }
  | { type: 'tool'; callId: string; progress?: string };

export async function findHoldups(link: Link, snapshot: Snapshot, state: RunState): Promise<Holdup[]> {
  if (snapshot.ending) return [];
  const { description, current } = snapshot;
  const { outage, pooled } = state;
  const holdups: Holdup[] = pendingRequests(state).map((request) => ({
    type: isExternal(request) ? 'answer' : 'approval',
    callId: request.callId,
  }));
  if (state.chat && turnIsOver(state)) holdups.push({ type: 'message' });
  if (pooled && !pooled.returned) {
    const tracker = pooled.tracker ?? (await findTracker(link.temporal, snapshot, pooled.id));
    const id = pooled.messageBatch ?? (tracker && (await readTrackerMemo(link.temporal, tracker))?.messageBatch);
    const problem = tracker && (await findRetryReason(link, tracker));
    holdups.push({ type: 'messageBatch', id, until: iso(pooled.until), problem });
  }
  for (const { id: callId, name: tool, phase } of state.calls) {
    const turnAt = phase?.type === 'postponed' && phase.tries.turnAt;
    if (turnAt) holdups.push({ type: 'rateLimit', callId, tool, until: iso(turnAt) });
    if (phase?.type === 'sleep') holdups.push({ type: 'sleep', callId, until: iso(phase.until) });
    if (phase?.type === 'postponed' && phase.reason) {
      holdups.push({
        type: 'retry',
        callId,
        attempt: phase.tries.started + 1,
        reason: phase.reason,
        at: iso(phase.until),
      });
    }
    if (phase?.type === 'delegated') {
      const [error, isProgram] = [await findFailure(link, phase), state.spec?.traits[tool]?.runsProgram];
      holdups.push({ type: 'subagent', callId, id: phase.child, error, ...(isProgram && { isProgram }) });
    }
  }
  for (const { kind, place, isRunning, checkpoint, retry } of await readPendingActivities(link, snapshot)) {
    const callId = place && callAt(state, place)?.id;
    if (retry && !isRunning) holdups.push({ type: 'retry', callId, ...retry, at: iso(retry.at) });
    else if (callId) holdups.push({ type: 'tool', callId, progress: checkpoint?.progress });
    else if (state.unverified) holdups.push({ type: 'verify' });
    else if (kind === 'model' && outage && outage.retryAt > Date.now()) {
      holdups.push({ type: 'retry', attempt: outage.failures + 1, reason: outage.reason, at: iso(outage.retryAt) });
    } else if (kind === 'model') holdups.push({ type: checkpoint?.isRateLimited ? 'rateLimit' : 'model' });
  }
  const task = description.pendingWorkflowTask;
  if ((task?.attempt ?? 0) > 1) holdups.push({ type: 'workerFails', attempt: task?.attempt ?? 0 });
  if (holdups.length === 0 && !task && current.input.batch) holdups.push({ type: 'batch', id: current.input.batch });
  const taskQueue = description.executionConfig?.taskQueue?.name ?? link.taskQueue;
  const workers = await listWorkers(link.temporal, taskQueue);
  return workers.length > 0 ? holdups : [{ type: 'noWorker', taskQueue }, ...holdups];
}

/** A run fails with its sub-agent only once the other calls of that step have ended, which may take days. */
async function findFailure(link: Link, { child }: Delegated): Promise<RunError | undefined> {
  if (!(await describe(link.temporal, child))) return undefined;
  const reader = new RunReader(link.temporal, child);
  const snapshot = await reader.snapshot();
  // The model is told of a program's failure, and goes on.
  if (snapshot.ending) return snapshot.ending.error?.type === 'ProgramFailed' ? undefined : snapshot.ending.error;
  for (const { phase } of (await reader.state(snapshot)).calls) {
    const error = phase?.type === 'delegated' && (await findFailure(link, phase));
    if (error) return error;
  }
  return undefined;
}
