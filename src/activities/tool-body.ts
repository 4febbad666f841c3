import { Context } from '@temporalio/activity';
import { isNamed } from '../agents/errors.js';
import { directiveOf } from '../agents/returns.js';
import type { Tool, ToolContext } from '../agents/tool.js';
import { messageOf } from '../core/errors.js';
import { textOf } from '../core/log.js';
import type { ToolTask } from '../core/protocol.js';
import { brief } from '../core/size.js';
import { logOf } from '../history/lineage.js';
import { converterOf } from '../history/live.js';
import { RunReader } from '../history/reader.js';
import { findResult, wholeOf } from '../history/results.js';
import { executionOf, type Job } from './jobs.js';
import { sanitise } from './secrets.js';
import { runUserCode } from './user-code.js';

/** How one try of a tool's body ended, in the terms that decide what follows. */
type BodyEnd =
  { type: 'returned'; value: unknown } | { type: 'refused' | 'retryable' | 'threw' | 'unknown'; message: string };

class Timeout extends Error {
  override readonly name = 'TimeoutError';
}

/** Settles with the work or at the deadline, whether or not the work heeds its signal. */
export async function within<T>(
  ms: number,
  work: (signal: AbortSignal) => T,
  outer?: AbortSignal,
): Promise<Awaited<T>> {
  const controller = new AbortController();
  const timer = setTimeout(() => controller.abort(new Timeout(`it timed out after ${ms / 1000} s`)), ms);
  outer?.throwIfAborted();
  outer?.addEventListener('abort', () => controller.abort(outer.reason), { once: true });
  const { signal } = controller;
  const aborted = new Promise<never>((_, reject) => signal.addEventListener('abort', () => reject(signal.reason)));
  try {
    return await Promise.race([aborted, runUserCode(() => work(signal), ms, controller)]);
  } finally {
    clearTimeout(timer);
  }
}

interface Try {
  tool: Tool;
  input: unknown;
  idempotencyKey: string;
  attempt: number;
}

export function runBody(task: ToolTask, { tool, input, ...identity }: Try, job: Job): Promise<BodyEnd> {
  return endOfBody(tool, input, job.signal, {
    ...identity,
    callId: task.id,
    runId: executionOf().id,
    progress: (text) => job.update({ progress: brief(sanitise(String(text)), 500) }),
    wholeResult,
  });
}

export async function endOfBody(
  tool: Tool,
  input: unknown,
  cancel: AbortSignal,
  context: Omit<ToolContext, 'signal'>,
): Promise<BodyEnd> {
  try {
    const value = await within(tool.timeoutMs, (signal) => tool.run(input, { ...context, signal }), cancel);
    return { type: 'returned', value };
  } catch (thrown) {
    cancel.throwIfAborted();
    return { type: kindOf(thrown), message: describeThrown(thrown) };
  }
}

function kindOf(thrown: unknown): Exclude<BodyEnd['type'], 'returned'> {
  if (thrown instanceof Timeout || isNamed(thrown, 'UnknownOutcomeError')) return 'unknown';
  if (isNamed(thrown, 'ToolError') || isNamed(thrown, 'UsageError')) return 'refused';
  return isNamed(thrown, 'RetryableError') ? 'retryable' : 'threw';
}

const describeThrown = (thrown: unknown): string => messageOf(thrown).trim() || 'the tool failed without a message';

export function directiveIn(end: BodyEnd): ReturnType<typeof directiveOf> {
  try {
    return end.type === 'returned' ? directiveOf(end.value) : undefined;
  } catch {
    return undefined;
  }
}

/** Looks in the current execution first, which usually spares reading the whole run. */
async function wholeResult(call: string): Promise<string> {
  const { client } = Context.current();
  const reader = new RunReader(client, executionOf().id);
  const { current } = await reader.snapshot();
  const isRecent = current.log.some(
    ({ entry }) => entry.type === 'result' && [entry.id, `${entry.step}:${entry.id}`].includes(call),
  );
  const result = findResult(isRecent ? current.log : logOf(await reader.lineage(current)), call);
  return textOf(await wholeOf(converterOf(client), result));
}
