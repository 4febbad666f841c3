/** An agent's settings for when a run is done, and when it is stuck. */
import type { Duration } from '@temporalio/common/time';
import { MAX_TIMER_MS } from '../common/deadline.js';
import { errorMessage } from '../common/errors.js';
import { is, type Shape } from '../common/options.js';
import type { AgentSpec } from '../log/spec.js';
import type { FinalAnswer } from '../log/verdict.js';
import { toWaitMs } from './tool.js';
import type { CommandResult } from './workspace.js';

export interface VerifyContext<Context = unknown> {
  context: Context;
  runId: string;
  /** Aborts at `verifyTimeout`, and when the run is cancelled. */
  signal: AbortSignal;
  /** Runs a command in the sandbox of the agent's `workspace()`. Its changes to files are undone afterwards. */
  workspace: { exec(command: string): Promise<CommandResult> };
}

type Judgement = string | boolean | undefined | void;

interface StuckOptions {
  /** Default 5. */
  warnAt?: number;
  /** Default 10. */
  failAt?: number;
}

export interface DoneOptions<Output = unknown, Context = unknown> {
  /**
   * Checks each final answer. `undefined` or `true` accepts it, and a string or `false` sends the model back. It gets
   * three tries if it throws. Give it no side effects: it runs again after a crash, and in a dry fork.
   */
  verify?(answer: FinalAnswer<Output>, ctx: VerifyContext<Context>): Judgement | Promise<Judgement>;
  /** After so many refusals in one turn the run fails with `Unverified`. Default 5. */
  maxVerifications?: number;
  /** Default 10 minutes. */
  verifyTimeout?: Duration;
  /**
   * At how many rounds of the same calls and results the model is told, and the run fails with `Stuck`. A round has up
   * to four steps. The count starts again with a message, a change to a workspace's files, or a wait: `sleep`, an
   * external call, or a call of a second or more. A `command` counts as a wait only if it has the word `sleep`, `wait`,
   * `poll` or `watch` in it.
   */
  stuck?: boolean | StuckOptions;
}

export const DONE_OPTIONS: Shape<DoneOptions> = {
  verify: is.function,
  maxVerifications: is.count,
  verifyTimeout: is.duration,
  stuck: is.either(is.boolean, is.options<StuckOptions>({ warnAt: is.count, failAt: is.count })),
};

/** The settings as history freezes them. */
export function describeDone(options: DoneOptions): Pick<AgentSpec, 'verify' | 'stuck'> {
  const { maxVerifications: max = 5, verifyTimeout, stuck } = options;
  const given = typeof stuck === 'object' ? stuck : {};
  const { failAt = 2 * (given.warnAt ?? 5), warnAt = Math.max(2, Math.ceil(failAt / 2)) } = given;
  return {
    ...(options.verify && { verify: { max, timeoutMs: toWaitMs(verifyTimeout) ?? 600_000 } }),
    ...(stuck !== false && { stuck: { warnAt, failAt } }),
  };
}

export function doneProblem(options: DoneOptions): string | undefined {
  try {
    const { verify, stuck: limits } = describeDone(options);
    if (verify && verify.timeoutMs > MAX_TIMER_MS) return 'verifyTimeout must be at most 24 days';
    if (!limits || (limits.warnAt >= 2 && limits.failAt > limits.warnAt)) return undefined;
    return 'stuck needs whole numbers, with warnAt at least 2 and failAt above it';
  } catch (error) {
    return `verifyTimeout cannot be used: ${errorMessage(error)}`;
  }
}
