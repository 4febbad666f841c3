import type { Agent } from '../agent/agent.js';
import type { Directive } from '../agent/returns.js';
import type { ToolContext } from '../agent/tool.js';
import { backOff } from '../common/backoff.js';
import { errorMessage } from '../common/errors.js';
import { fitSubagentId } from '../common/ids.js';
import { brief } from '../common/text.js';
import { type CallOutcome, type Gated, type Result, toPlace, type Tries } from '../log/entries.js';
import type { Origin } from '../log/input.js';
import type { ToolTask } from '../log/protocol.js';
import { hasWaited } from '../log/stuck.js';
import { sanitise } from '../settings/sanitise.js';
import { type DryAttempt, skipSleep, standIn } from './dry.js';
import { type BodyOutcome, executeCall } from './execute.js';
import { type Call, prepareCall, reasonToAsk } from './prepare.js';
import { errorResult, makeResult, type ResultStore, toContent } from './result.js';

const MAX_CRASHES = 10;
const MAX_RETRY_DELAY_MS = 3_600_000;

/** What a call needs from whatever runs it. */
export interface CallAttempt extends DryAttempt, Pick<ToolContext, 'wholeResult' | 'files'> {
  /** Records that the body is about to begin, so that no later attempt takes it for one that never did. */
  fence: (call: Call) => Promise<void>;
  /** Whether the task's approval comes from somebody who may give it. */
  isProven: () => boolean;
  /** After a Reset in the Temporal UI: the result that the run forgot, or why to ask a person first. */
  recallForgotten: () => Promise<Result | Gated | undefined>;
  /** The execution that a sub-agent with this id can go on from, if it has run before. */
  findSubagent: (id: string) => Promise<Origin | undefined>;
}

export async function runCall(task: ToolTask, agent: Agent, attempt: CallAttempt): Promise<CallOutcome> {
  const outcome = await tryCall(task, agent, attempt);
  // The outside work may have begun although the body failed, and its answer may be in the log by now.
  const mayBeAnswered = task.external && outcome.type === 'result' && outcome.isError && outcome.repeat?.key;
  return mayBeAnswered ? { type: 'awaiting', ...toPlace(task), orElse: outcome } : outcome;
}

/** One try at a tool call, from top to bottom. */
async function tryCall(task: ToolTask, agent: Agent, attempt: CallAttempt): Promise<CallOutcome> {
  const { checkpoint } = attempt;
  const tries = { started: (task.tries?.started ?? 0) + (checkpoint.starts ?? 0), failed: task.tries?.failed ?? 0 };
  const mayHaveRun = task.cutOff ?? checkpoint.running !== undefined;
  checkpoint.ifCutOff = mayHaveRun ? undefined : { type: 'postponed', ...toPlace(task), until: 0, tries };

  let call: Call;
  try {
    call = await prepareCall(task, agent);
  } catch (error) {
    // A deploy can take a tool away, or change its schema, under a call that has begun.
    if (mayHaveRun && task.idempotent === false && !task.replay)
      return interruptedResult(task, 'its worker stopped', attempt);
    const problem = brief(sanitise(errorMessage(error)), 1000);
    if (task.edited && task.approval && !task.withheld)
      return { type: 'gated', ...toPlace(task), reason: task.approval.reason, problem };
    return errorResult(task, errorMessage(error), attempt);
  }
  const instead = task.replay
    ? ((await standIn(call, attempt)) ?? (await checkEarlierTries(call, tries, attempt)))
    : ((await checkEarlierTries(call, tries, attempt)) ?? (await checkApproval(call, attempt)));
  if (instead) return instead;

  await attempt.fence(call);
  tries.started++;
  const began = performance.now();
  const ending = await executeCall(call, tries.started, attempt);
  const waited = ending.type !== 'unknown' && hasWaited(task.input, performance.now() - began);
  const outcome = await finishCall(call, ending, tries, attempt);
  return waited && outcome.type === 'result' ? { ...outcome, waited } : outcome;
}

/** What follows if the body may have begun before, and left no outcome. */
async function checkEarlierTries(call: Call, tries: Tries, attempt: CallAttempt): Promise<CallOutcome | undefined> {
  const { task, tool, idempotent } = call;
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

/** Every attempt checks again, since anybody who can reach the server can forge heartbeat details. */
async function checkApproval(call: Call, attempt: CallAttempt): Promise<Gated | undefined> {
  const { task } = call;
  if (task.approved && attempt.isProven()) return undefined;
  const rule = task.approved ? (task.approval?.reason ?? 'rule') : await reasonToAsk(call);
  const reason = rule && task.cutOff ? 'interrupted' : rule;
  return reason && { type: 'gated', ...toPlace(task), reason, ...(reason === 'interrupted' && holdKey(call)) };
}

async function finishCall(call: Call, ending: BodyOutcome, tries: Tries, attempt: CallAttempt): Promise<CallOutcome> {
  const { task, tool, idempotent, fingerprint } = call;
  const attempts = tries.started > 1 ? tries.started : undefined;
  if (ending.type === 'returned') {
    const { directive, value } = ending;
    const repeat = call.isRepeat ? { fingerprint } : undefined;
    if (task.external) return { type: 'awaiting', ...toPlace(task), repeat, ifUnanswered: holdKey(call).repeat };
    if (directive?.type === 'sleep') {
      if (task.replay) return skipSleep(call, directive.seconds, attempt);
      return { type: 'sleep', ...toPlace(task), until: Date.now() + directive.seconds * 1000 };
    }
    if (directive?.type === 'delegate') return delegate(call, directive, attempt);
    const { value: given, pins, snapshot, background } = directive?.type === 'result' ? directive : plain(value);
    const fresh = pins?.filter(({ name }) => !task.pinned?.includes(name));
    const more = { attempts, repeat, snapshot, background, pins: fresh?.length ? fresh : undefined };
    return makeResult(task, await toContent(given, attempt.limits.media), attempt, more);
  }
  if (ending.type === 'unknown' && !idempotent) return interrupt(call, ending.message, attempt);

  const failed = tries.failed + 1;
  const { maximumAttempts, initialMs: firstMs, backoffCoefficient: factor } = tool.retry;
  const mayRetry = ending.type === 'retryable' || (idempotent && ending.type !== 'refused');
  if (mayRetry && failed < maximumAttempts) {
    const until = Date.now() + backOff(failed, { firstMs, factor, maxMs: MAX_RETRY_DELAY_MS });
    const reason = brief(sanitise(ending.message), 500);
    return { type: 'postponed', ...toPlace(task), until, reason, tries: { ...tries, failed } };
  }
  const isCertain = (ending.type === 'refused' || ending.type === 'retryable') && !(idempotent && attempts);
  const thrown = ending.type === 'threw' ? ending.thrown : undefined;
  return errorResult(task, ending.message, attempt, { attempts, thrown, ...(!isCertain && holdKey(call)) });
}

const plain = (value: unknown): Directive & { type: 'result' } => ({ type: 'result', value });

/** The sub-agent's id is fixed by the call, so after any failure it goes on from its own log. */
async function delegate(
  { task, idempotencyKey }: Call,
  { agent, prompt }: { agent: string; prompt: string },
  attempt: CallAttempt,
): Promise<CallOutcome> {
  const whole = `${attempt.runId}/${task.step}.${task.index + 1}-${idempotencyKey.slice(0, 6)}`;
  const fitted = fitSubagentId(whole);
  // A sub-agent that 0.2.0 started has the whole id, however long.
  const from =
    (await attempt.findSubagent(whole)) ?? (fitted === whole ? undefined : await attempt.findSubagent(fitted));
  const child = from?.id ?? fitted;
  return { type: 'delegated', ...toPlace(task), child, input: from ? { from } : { agent, prompt } };
}

/** If the model repeats the call, it gets the same idempotency key. */
const holdKey = ({ fingerprint, idempotencyKey: key, task }: Call) => ({
  repeat: { fingerprint, key, tool: task.name },
});

async function interrupt(call: Call, why: string, attempt: CallAttempt): Promise<CallOutcome> {
  const { task, tool } = call;
  if (tool.onInterrupt !== 'ask') return interruptedResult(task, why, attempt, holdKey(call));
  return { type: 'gated', ...toPlace(task), reason: 'interrupted', ...holdKey(call) };
}

function interruptedResult(task: ToolTask, why: string, store: ResultStore, more?: Partial<Result>): Promise<Result> {
  const message = `This call was interrupted, so its outcome is unknown: it may or may not have had its effect. Check that before you repeat it.\nCause: ${why}`;
  return errorResult(task, message, store, { interrupted: true, ...more });
}
