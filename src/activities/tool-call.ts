import { createHash } from 'node:crypto';
import { Context } from '@temporalio/activity';
import { stringify } from 'safe-stable-stringify';
import type { Tool } from '../agents/tool.js';
import { type CallOutcome, placeOf, type Result } from '../core/log.js';
import type { ToolTask } from '../core/protocol.js';
import { describe, isOpen, runIdOf } from '../history/live.js';
import { executionOf, type Job, lastBeat, type Retry } from './jobs.js';
import { contentOf, currentLimits, errorResultOf, resultOf } from './results.js';
import { sanitise } from './secrets.js';
import { directiveIn, runBody } from './tool-body.js';

const MAX_RETRY_DELAY_MS = 3_600_000;

const digest = (value: unknown): string =>
  createHash('sha256')
    .update(stringify(value) ?? '')
    .digest('hex')
    .slice(0, 32);

/** A call whose tool exists and whose input is valid: what each way of ending means for it. */
export class ToolCall {
  /** Of the frozen and the live setting, the stricter holds. */
  readonly idempotent: boolean;
  readonly #fingerprint: string;
  readonly #key: string;
  /** It repeats an interrupted call, whose result the model has seen. */
  readonly #isRepeat: boolean;

  constructor(
    readonly task: ToolTask,
    readonly tool: Tool,
    private readonly input: unknown,
  ) {
    this.idempotent = tool.idempotent && task.idempotent === true;
    this.#fingerprint = digest([task.name, task.input]);
    const held = task.repeatKeys?.[this.#fingerprint];
    const heldKey = held && held.step < task.step ? held.key : undefined;
    this.#isRepeat = heldKey !== undefined;
    this.#key = heldKey ?? digest([task.runKey, task.step, task.index, task.id, this.#fingerprint]);
  }

  async try(attempt: number, job: Job): Promise<CallOutcome | Retry> {
    const { task, tool } = this;
    const end = await runBody(task, { tool, input: this.input, idempotencyKey: this.#key, attempt }, job);
    const more = attempt > 1 ? { attempts: attempt } : {};
    const directive = directiveIn(end);
    if (directive?.type === 'sleep')
      return { type: 'sleep', ...placeOf(task), until: Date.now() + directive.seconds * 1000 };
    if (directive?.type === 'delegate') return this.#delegate(directive.agent, directive.prompt);
    if (end.type === 'returned') {
      const repeat = this.#isRepeat ? { fingerprint: this.#fingerprint } : undefined;
      return resultOf(task, contentOf(end.value, currentLimits().media), { ...more, repeat });
    }
    if (end.type === 'unknown' && !this.idempotent) return this.interrupted(end.message);
    const mayRetry = end.type === 'retryable' || (this.idempotent && end.type !== 'refused');
    const { maximumAttempts, initialMs, backoffCoefficient } = tool.retry;
    const { failures } = lastBeat();
    if (!mayRetry || failures + 1 >= maximumAttempts) return errorResultOf(task, end.message, more);
    const delayMs = Math.min(initialMs * backoffCoefficient ** failures, MAX_RETRY_DELAY_MS);
    return { type: 'retry', reason: sanitise(end.message), delayMs };
  }

  async interrupted(why: string): Promise<CallOutcome> {
    const repeat = { fingerprint: this.#fingerprint, key: this.#key };
    if (this.tool.onInterrupt === 'ask') return { type: 'gated', ...placeOf(this.task), reason: 'interrupted', repeat };
    return interruptedResult(this.task, why, repeat);
  }

  /** The child's id is fixed by the call, so after any failure it goes on from its own log. */
  async #delegate(agent: string, prompt: string): Promise<CallOutcome | Retry> {
    const { task } = this;
    const child = `${executionOf().id}/${task.step}.${task.index + 1}-${this.#key.slice(0, 6)}`;
    const earlier = await describe(Context.current().client, child);
    if (earlier && isOpen(earlier))
      return { type: 'retry', reason: `The sub-agent ${child} is still stopping.`, delayMs: 500 };
    const input = earlier ? { from: { id: child, execution: runIdOf(earlier) } } : { agent, prompt };
    return { type: 'delegated', ...placeOf(task), child, input };
  }
}

export function interruptedResult(task: ToolTask, why: string, repeat?: Result['repeat']): Promise<Result> {
  const message = `This call was interrupted, so its outcome is unknown: it may or may not have had its effect. Check that before you repeat it.\nCause: ${why}`;
  return errorResultOf(task, message, { interrupted: true, repeat });
}
