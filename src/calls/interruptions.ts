/** What follows if a call's body may have begun before, and left no outcome. */
import { type CallOutcome, type Result, toPlace } from '../log/entries.js';
import type { ToolTask } from '../log/protocol.js';
import type { CallAttempt } from './attempt.js';
import { holdKey } from './keys.js';
import type { Call } from './prepare.js';
import { errorResult, type ResultStore } from './result.js';

const MAX_CRASHES = 10;

export async function checkEarlierTries(call: Call, attempt: CallAttempt): Promise<CallOutcome | undefined> {
  const { task, tool, idempotent, tries } = call;
  // A dry fork has run no such call, whatever its origin did.
  if (task.replay && !idempotent) return undefined;
  const { running } = attempt.checkpoint;
  const forgotten = task.wasReset && !idempotent ? await attempt.recallForgotten() : undefined;
  if (forgotten?.type === 'result') return forgotten;
  if (task.withheld) {
    const text = `This call failed and was not tried again, because ${task.withheld}`;
    return task.cutOff
      ? interruptedResult(task, task.withheld, attempt, holdKey(call))
      : errorResult(task, text, attempt, holdKey(call));
  }
  if (task.cutOff && !idempotent) return interrupt(call, 'the run was stopped while it ran', attempt);
  if (!running) return forgotten;

  const timedOut = running.until > 0 && running.until < Date.now();
  const why = timedOut
    ? `it did not end within its timeout of ${tool.timeoutMs / 1000} s`
    : 'its worker stopped while it ran';
  if (!idempotent) return interrupt(call, why, attempt);
  // A body that never yields cannot report its own timeout. A long crash looks the same, so one never ends the call.
  const crashes = tries.started - tries.failed;
  const isOutOfTries = crashes > 1 && tries.started >= tool.retry.maximumAttempts;
  if (timedOut && isOutOfTries) return errorResult(task, why, attempt, holdKey(call));
  if (crashes <= MAX_CRASHES) return undefined;
  return errorResult(task, `The worker died ${crashes} times while it ran this call.`, attempt, holdKey(call));
}

export async function interrupt(call: Call, why: string, attempt: CallAttempt): Promise<CallOutcome> {
  const { task, tool } = call;
  if (tool.onInterrupt !== 'ask') return interruptedResult(task, why, attempt, holdKey(call));
  return { type: 'gated', ...toPlace(task), reason: 'interrupted', ...holdKey(call) };
}

export function interruptedResult(
  task: ToolTask,
  why: string,
  store: ResultStore,
  more?: Partial<Result>,
): Promise<Result> {
  const message = `This call was interrupted, so its outcome is unknown: it may or may not have had its effect. Check that before you repeat it.\nCause: ${why}`;
  return errorResult(task, message, store, { interrupted: true, ...more });
}
