import { setTimeout as sleep } from 'node:timers/promises';
import type { Agent } from '../agent/agent.js';
import { parseContext } from '../agent/context.js';
import { runUserCode } from '../agent/user-code.js';
import { backOff } from '../common/backoff.js';
import { explain, type RunErrorType } from '../common/errors.js';
import { brief } from '../common/text.js';
import { describe, isOpen } from '../history/live.js';
import { isExternal } from '../log/approvals.js';
import { countFailure, Fault, TryAgain } from '../log/attempt.js';
import type { EndTask } from '../log/end.js';
import type { Activities } from '../log/protocol.js';
import { sanitise } from '../settings/sanitise.js';
import { findAgent } from './agents.js';
import type { ActivityAttempt } from './attempt.js';
import { limitCrashes } from './crashes.js';

interface HookLimits {
  timeoutMs: number;
  tries: number;
  firstMs: number;
  /** With this, a try that takes longer or times out is the last. */
  quickMs?: number;
  type?: RunErrorType;
}

const HOOK_LIMITS = { timeoutMs: 60_000, tries: 10, firstMs: 2000 };
/** A run closes within this time of a worker's crash. One that a message has kept open does not. */
const MAX_CLOSING_MS = 10_000;
export const END_PATIENCE_MS = 86_400_000;

/** The hook is the top agent's, or else that of the sub-agent whose call it is. */
export async function announceRequest(
  { asked, agent, context: topContext }: Parameters<Activities['requestApproval']>[0],
  agents: Map<string, Agent>,
  attempt: ActivityAttempt,
): Promise<void> {
  if (!agent) return;
  const { callId, tool, input, via } = asked;
  const name = isExternal(asked) ? 'onAwaiting' : 'onApproval';
  const top = findAgent(agents, agent, attempt);
  const [owner, context] = top[name] ? [top, topContext] : [agents.get(via?.agent ?? ''), via?.context];
  await runHook(
    name,
    () => owner?.[name]?.({ runId: attempt.runId, callId, tool, input, context }, { context }),
    attempt,
  );
}

export async function announceEnd(task: EndTask, agents: Map<string, Agent>, attempt: ActivityAttempt): Promise<void> {
  const agent = findAgent(agents, task.agent, attempt, END_PATIENCE_MS);
  if (!agent.onEnd) return;
  if (!attempt.checkpoint.failures) await awaitClose(task.end.runId, task.execution, attempt);
  const given = task.end.context;
  async function callHook() {
    // A context that does not fit may be the very reason for the end.
    const context = task.isParsed ? given : await parseContext(agent, given).catch(() => given ?? {});
    return agent.onEnd?.({ ...task.end, context }, { context });
  }
  await runHook('onEnd', callHook, attempt);
}

/** A hook that reads the report, or resumes the run, must find it ended. */
export async function awaitClose(
  id: string,
  execution: string | undefined,
  { client, signal }: ActivityAttempt,
): Promise<void> {
  for (const until = Date.now() + MAX_CLOSING_MS; Date.now() < until; await sleep(25, undefined, { signal })) {
    const description = await describe(client, id, execution);
    if (!description || !isOpen(description)) return;
  }
}

/** Runs one of an agent's hooks. By default one that throws is tried again for about a quarter of an hour. */
export async function runHook(
  name: string,
  hook: (signal: AbortSignal) => unknown,
  attempt: ActivityAttempt,
  { timeoutMs, tries, firstMs, quickMs, type }: HookLimits = HOOK_LIMITS,
): Promise<unknown> {
  const began = performance.now();
  function retryOrFail(error: unknown): never {
    const message = `${name} failed: ${brief(sanitise(explain(error)), 2000)}`;
    const failures = countFailure(attempt.checkpoint);
    const wasSlow = quickMs !== undefined && performance.now() - began >= Math.min(quickMs, timeoutMs * 0.9);
    if (failures >= tries || wasSlow) throw new Fault(message, type);
    throw new TryAgain(message, backOff(failures, { firstMs, maxMs: Infinity }));
  }
  return limitCrashes({ name, type }, attempt, () => runUserCode(timeoutMs, hook, attempt.signal).catch(retryOrFail));
}
