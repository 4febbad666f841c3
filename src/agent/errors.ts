import type { Duration } from '@temporalio/common/time';
import { MAX_TIMER_MS } from '../common/deadline.js';
import { errorMessage } from '../common/errors.js';
import { checkOptions, is, type Shape } from '../common/options.js';
import { readDuration } from '../common/time.js';

class CallError extends Error {
  protected static readonly options: Shape<ErrorOptions> = { cause: is.anything };

  constructor(message?: string, options?: ErrorOptions) {
    super(message, options);
    try {
      checkOptions(`new ${new.target.name}()`, options, new.target.options);
    } catch (refusal) {
      // An error of another class would change what the run knows of the call's effect.
      throw new new.target(`${message} (${errorMessage(refusal)})`);
    }
  }
}

/** Ends the call with an error result. It is never retried. */
export class ToolError extends CallError {
  override readonly name = 'ToolError';
}

/** Says that the attempt had no effect, so that even a tool that is not idempotent may be tried again. */
export class RetryableError extends CallError {
  protected static override readonly options = { cause: is.anything, retryAfter: is.duration };
  override readonly name = 'RetryableError';
  retryAfterMs?: number;

  /** `retryAfter` is the pause before the next try, as in `'30 seconds'`, of 24 days at most. A number counts milliseconds. */
  constructor(message?: string, options?: ErrorOptions & { retryAfter?: Duration }) {
    super(message, options);
    // The figure often comes from another service's header, so it may be anything.
    if (options?.retryAfter !== undefined)
      this.retryAfterMs = Math.min(readDuration(options.retryAfter) ?? 0, MAX_TIMER_MS);
  }
}

/** Says that the attempt may or may not have had its effect. A call that is not idempotent then counts as interrupted. */
export class UnknownOutcomeError extends CallError {
  override readonly name = 'UnknownOutcomeError';
}

/** Compares by name, because a config may load its own copy of these classes, or use the Anthropic SDK's. */
export function isNamed(thrown: unknown, name: string): boolean {
  try {
    return (thrown as Error).name === name;
  } catch {
    return false;
  }
}
