import type { Directive } from '../agent/returns.js';
import { backOff } from '../common/backoff.js';
import { errorMessage } from '../common/errors.js';
import { fitSubagentId } from '../common/ids.js';
import { brief } from '../common/text.js';
import { joinText } from '../log/content.js';
import { type CallOutcome, toPlace } from '../log/entries.js';
import type { ToolTask } from '../log/protocol.js';
import { hasWaited } from '../log/stuck.js';
import { sanitise } from '../settings/sanitise.js';
import type { CallAttempt } from './attempt.js';
import { CHECKS } from './checks.js';
import { type BodyOutcome, executeCall } from './execute.js';
import { applyAfterCall } from './hooks.js';
import { interrupt, interruptedResult } from './interruptions.js';
import { holdKey } from './keys.js';
import { type Agents, type Call, prepareCall } from './prepare.js';
import { errorResult, makeResult, markJson, toContent } from './result.js';

const MAX_RETRY_DELAY_MS = 3_600_000;

/** One try at a tool call, from top to bottom. */
export async function runCall(task: ToolTask, agents: Agents, attempt: CallAttempt): Promise<CallOutcome> {
  const { checkpoint } = attempt;
  const tries = { started: (task.tries?.started ?? 0) + (checkpoint.starts ?? 0), failed: task.tries?.failed ?? 0 };
  const mayHaveRun = task.cutOff ?? checkpoint.running !== undefined;
  checkpoint.ifCutOff = mayHaveRun ? undefined : { type: 'postponed', ...toPlace(task), until: 0, tries };

  let call: Call;
  try {
    call = await prepareCall(task, agents, { ...tries });
  } catch (error) {
    return refuse(task, errorMessage(error), mayHaveRun, attempt);
  }
  const outcome = { ...(await tryCall(call, attempt)), ...(call.changed && { changed: call.changed }) };
  // The outside work may have begun although the body failed, and its answer may be in the log by now.
  const mayBeAnswered = task.external && outcome.type === 'result' && outcome.isError && outcome.repeat?.key;
  return mayBeAnswered ? { type: 'awaiting', ...toPlace(task), orElse: outcome } : outcome;
}

/** For a call whose tool is missing, or does not take its input. */
async function refuse(task: ToolTask, why: string, mayHaveRun: boolean, attempt: CallAttempt): Promise<CallOutcome> {
  // A deploy can take a tool away, or change its schema, under a call that has begun.
  if (mayHaveRun && task.idempotent === false && !task.replay)
    return interruptedResult(task, 'its worker stopped', attempt);
  const { approval } = task;
  if (!approval?.isEdited || task.withheld) return errorResult(task, why, attempt);
  const problem = brief(sanitise(why), 1000);
  return { type: 'gated', ...toPlace(task), reason: approval.reason, why: approval.why, problem };
}

async function tryCall(call: Call, attempt: CallAttempt): Promise<CallOutcome> {
  for (const check of CHECKS) {
    const instead = await check(call, attempt);
    if (instead) return instead;
  }
  await attempt.fence(call);
  call.tries.started++;
  const began = performance.now();
  const ending = await executeCall(call, attempt);
  const waited = ending.type !== 'unknown' && hasWaited(call.givenInput, performance.now() - began);
  const outcome = await (ending.type === 'returned'
    ? takeValue(call, ending, attempt)
    : takeError(call, ending, attempt));
  return waited && outcome.type === 'result' ? { ...outcome, waited } : outcome;
}

const countAttempts = ({ tries }: Call) => (tries.started > 1 ? tries.started : undefined);

async function takeValue(
  call: Call,
  { value, directive = { type: 'result', value } }: BodyOutcome & { type: 'returned' },
  attempt: CallAttempt,
): Promise<CallOutcome> {
  const { task, fingerprint } = call;
  const repeat = call.isRepeat ? { fingerprint } : undefined;
  if (task.external) return { type: 'awaiting', ...toPlace(task), repeat, ifUnanswered: holdKey(call).repeat };
  if (directive.type === 'sleep') return sleep(call, directive.seconds, attempt);
  if (directive.type === 'delegate') return delegate(call, directive, attempt);
  const { value: returned, pins, snapshot, background } = directive.type === 'result' ? directive : plain(value);
  const given = task.inProgram ? (returned ?? null) : returned;
  const { content, ...review } = await applyAfterCall(call, await toContent(given, attempt.limits.media), attempt);
  const fresh = review.isError ? [] : pins?.filter(({ name }) => !task.pinned?.includes(name));
  const more = { attempts: countAttempts(call), repeat, snapshot, background, pins: fresh?.length ? fresh : undefined };
  if (review.isError) return errorResult(task, joinText(content), attempt, { ...more, ...review, ...holdKey(call) });
  return makeResult(task, content, attempt, { ...more, ...review, ...markJson(given) });
}

const plain = (value: unknown): Directive & { type: 'result' } => ({ type: 'result', value });

async function takeError(
  call: Call,
  ending: Exclude<BodyOutcome, { type: 'returned' }>,
  attempt: CallAttempt,
): Promise<CallOutcome> {
  const { task, tool, idempotent, tries } = call;
  const { content, ...review } = await applyAfterCall(call, ending.message, attempt);
  const message = joinText(content);
  if (ending.type === 'unknown' && !idempotent) return interrupt(call, message, attempt);

  const failed = tries.failed + 1;
  const { maximumAttempts, initialMs: firstMs, backoffCoefficient: factor } = tool.retry;
  const mayRetry = ending.type === 'retryable' || (idempotent && ending.type !== 'refused');
  if (mayRetry && failed < maximumAttempts) {
    const until = Date.now() + (ending.retryAfterMs ?? backOff(failed, { firstMs, factor, maxMs: MAX_RETRY_DELAY_MS }));
    const reason = brief(sanitise(message), 500);
    return { type: 'postponed', ...toPlace(task), until, reason, tries: { ...tries, failed } };
  }
  const attempts = countAttempts(call);
  const isCertain = (ending.type === 'refused' || ending.type === 'retryable') && !(idempotent && attempts);
  // A stack begins with the message, as it was before any hook.
  const thrown = ending.thrown && (review.rewrittenBy ? { type: ending.thrown.type } : ending.thrown);
  return errorResult(task, message, attempt, { attempts, thrown, ...review, ...(!isCertain && holdKey(call)) });
}

async function sleep({ task }: Call, seconds: number, attempt: CallAttempt): Promise<CallOutcome> {
  if (!task.replay) return { type: 'sleep', ...toPlace(task), until: Date.now() + seconds * 1000 };
  const text = `This is a dry run, so the sleep was skipped. Go on as if ${seconds} s had passed.`;
  return makeResult(task, text, attempt, { waited: true });
}

/** The sub-agent's id is fixed by the call, so after any failure it goes on from its own log. */
async function delegate(
  { task, tool, idempotencyKey }: Call,
  { prompt }: { prompt: string },
  attempt: CallAttempt,
): Promise<CallOutcome> {
  const whole = `${attempt.runId}/${task.step}.${task.index + 1}-${idempotencyKey.slice(0, 6)}`;
  const fitted = fitSubagentId(whole);
  // A sub-agent that 0.2.0 started has the whole id, however long.
  const from =
    (await attempt.findSubagent(whole)) ?? (fitted === whole ? undefined : await attempt.findSubagent(fitted));
  const child = from?.id ?? fitted;
  return {
    type: 'delegated',
    ...toPlace(task),
    child,
    input: from ? { from } : { agent: tool.subagent?.name, prompt },
  };
}
