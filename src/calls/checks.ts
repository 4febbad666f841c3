/** All that may keep a call from running. Each check gives the outcome that takes the body's place, or nothing. */
import { runUserCode } from '../agent/user-code.js';
import { type CallOutcome, type Gated, toPlace } from '../log/entries.js';
import { isOldFormat } from '../log/format.js';
import type { CallAttempt } from './attempt.js';
import { applyBeforeCall, deny } from './hooks.js';
import { findLeak } from './injection.js';
import { checkEarlierTries } from './interruptions.js';
import { holdKey } from './keys.js';
import { type Call, MAX_CHECK_MS } from './prepare.js';
import { checkRateLimit } from './rate-limit.js';
import { makeResult } from './result.js';

type Check = (call: Call, attempt: CallAttempt) => Promise<CallOutcome | undefined>;

/** In this order, and all before the fence. */
export const CHECKS: Check[] = [checkEarlierTries, checkReuse, checkHooks, checkDryRun, checkApproval, checkRateLimit];

const HELD =
  'This call was held, because this is a dry run: it did not run, and nobody was asked. Do not repeat it. Go on without its result.';

/** A program does not repeat what a failed one has done. The hooks have seen that call, and its result. */
async function checkReuse({ task }: Call, attempt: CallAttempt): Promise<CallOutcome | undefined> {
  const recalled = task.reuse && (await attempt.recallProgram());
  if (!recalled) return undefined;
  const { content, isJson, isCut, replayed } = recalled;
  return makeResult(task, content, attempt, { isJson, isCut, replayed, reused: true });
}

async function checkHooks(call: Call, attempt: CallAttempt): Promise<CallOutcome | undefined> {
  const { idempotent } = call;
  const denial = await applyBeforeCall(call, attempt);
  // Another input may turn a call that only reads into one that writes.
  return denial ?? (idempotent && !call.idempotent ? checkEarlierTries(call, attempt) : undefined);
}

/** In a dry fork nothing has a side effect, and nobody is asked. */
async function checkDryRun(call: Call, attempt: CallAttempt): Promise<CallOutcome | undefined> {
  const { task, tool, idempotent } = call;
  if (!task.replay) return undefined;
  if (idempotent && !task.external && !tool.external && !(await findReasonToAsk(call, attempt))) return undefined;
  const recalled = await attempt.recallOrigin();
  if (!recalled) return makeResult(task, HELD, attempt, { held: true });
  const { content, isError, isJson } = recalled;
  return makeResult(task, content, attempt, { isError, isJson, replayed: true });
}

/** Every attempt checks again, since anybody who can reach the server can forge heartbeat details. */
async function checkApproval(call: Call, attempt: CallAttempt): Promise<CallOutcome | undefined> {
  const { task, changed } = call;
  const isNewInput = changed !== task.changed;
  if (task.approval && !isNewInput && attempt.isProven(call.givenInput)) return undefined;
  const { reason, why } = task.approval ?? (await findReasonToAsk(call, attempt)) ?? {};
  if (!reason) return undefined;
  // The workflows of earlier releases would show the approver the model's input.
  if (changed && isOldFormat(task))
    return deny(call, changed.by, 'Its input needs a change that cannot be approved in this run.', attempt);
  const gated = { type: 'gated', ...toPlace(task), why } as const;
  return task.cutOff || reason === 'interrupted'
    ? { ...gated, reason: 'interrupted', ...holdKey(call) }
    : { ...gated, reason };
}

/** The gravest reason comes first. A rule that throws counts as a yes. */
async function findReasonToAsk(call: Call, attempt: CallAttempt): Promise<Pick<Gated, 'reason' | 'why'> | undefined> {
  const { task, tool, input, context, idempotent, askedBy } = call;
  const leak = await findLeak(call, attempt.listReadings);
  if (leak) return { reason: 'untrusted', why: leak };
  if (askedBy) return { reason: 'rule', why: `The policy of the agent ${askedBy} asks for a decision.` };
  if (await runUserCode(MAX_CHECK_MS, () => tool.needsApproval(input, { context })).catch(() => true))
    return { reason: 'rule' };
  return task.guard && (!idempotent || tool.isKeyed) ? { reason: task.guard } : undefined;
}
