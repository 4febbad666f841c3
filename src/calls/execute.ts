import { isNamed, type RetryableError } from '../agent/errors.js';
import { type Directive, readDirective } from '../agent/returns.js';
import type { ToolContext } from '../agent/tool.js';
import { runUserCode } from '../agent/user-code.js';
import { TimeoutError } from '../common/deadline.js';
import { causeChain, errorMessage, explain } from '../common/errors.js';
import { brief, head } from '../common/text.js';
import type { Attempt } from '../log/attempt.js';
import type { Result } from '../log/entries.js';
import { sanitise } from '../settings/sanitise.js';
import type { Call } from './prepare.js';

const MAX_STACK_CHARS = 4000;

/** How one try of a tool's body ended. */
export type BodyOutcome =
  | { type: 'returned'; value: unknown; directive?: Directive }
  /**
   * With `refused` and `retryable` the tool says that nothing happened, by a `ToolError` or a `RetryableError`. Otherwise
   * it may have had its effect: `unknown` is a timeout or an `UnknownOutcomeError`, and `threw` any other throw.
   */
  | {
      type: 'refused' | 'retryable' | 'threw' | 'unknown';
      message: string;
      thrown?: Result['thrown'];
      retryAfterMs?: number;
    };

/** Runs the body once. It throws only if the attempt is cancelled. */
export async function executeCall(
  { task, agents, tool, input, context, idempotencyKey, tries }: Call,
  attempt: Attempt & Pick<ToolContext, 'wholeResult' | 'files' | 'listDefinitions'>,
): Promise<BodyOutcome> {
  const { runId, wholeResult, files, listDefinitions } = attempt;
  const progress = (text: string) => {
    // Progress is stored too, and no hook would have seen it.
    if (agents.some((agent) => !!agent.afterCall)) return;
    attempt.checkpoint.progress = brief(sanitise(String(text)), 500);
    attempt.publish();
  };
  const given = {
    context,
    runId,
    callId: task.id,
    idempotencyKey,
    attempt: tries.started,
    progress,
    wholeResult,
    listDefinitions,
    ...(files && { files }),
    ...(task.inProgram && { inProgram: true }),
  };
  try {
    const value = await runUserCode(tool.timeoutMs, (signal) => tool.run(input, { ...given, signal }), attempt.signal);
    return { type: 'returned', value, directive: readDirective(value) };
  } catch (thrown) {
    attempt.signal.throwIfAborted();
    return classify(thrown);
  }
}

function classify(thrown: unknown): BodyOutcome {
  const orDefault = (message: string) => message.trim() || 'the tool failed without a message';
  const message = orDefault(errorMessage(thrown));
  if (isNamed(thrown, 'ToolError')) return { type: 'refused', message };
  if (isNamed(thrown, 'RetryableError'))
    return { type: 'retryable', message, retryAfterMs: (thrown as RetryableError).retryAfterMs };
  const explained = orDefault(explain(thrown));
  if (isNamed(thrown, 'UnknownOutcomeError') || thrown instanceof TimeoutError)
    return { type: 'unknown', message: explained };
  return { type: 'threw', message: explained, thrown: describeThrown(thrown) };
}

export function describeThrown(thrown: unknown): Result['thrown'] {
  try {
    const [error, ...causes] = causeChain(thrown) as Partial<Error>[];
    const type = typeof thrown === 'object' && thrown ? thrown.constructor.name : typeof thrown;
    const stack = [error, ...causes].flatMap((each) => each?.stack ?? []).join('\nCaused by: ');
    return { type, stack: head(sanitise(stack), MAX_STACK_CHARS) || undefined };
  } catch {
    return { type: typeof thrown };
  }
}
