import type { Agent } from '../agent/agent.js';
import { runUserCode } from '../agent/user-code.js';
import { backOff } from '../common/backoff.js';
import { errorMessage } from '../common/errors.js';
import { isExternal } from '../log/approvals.js';
import { type Attempt, Fault, TryAgain } from '../log/attempt.js';
import type { Activities } from '../log/protocol.js';
import { findAgent } from './agents.js';

const HOOK_TRIES = 10;
const HOOK_TIMEOUT_MS = 60_000;

/** The hook is the top agent's, or else that of the sub-agent whose call it is. */
export async function announceRequest(
  { asked, agent, context: topContext }: Parameters<Activities['requestApproval']>[0],
  agents: Map<string, Agent>,
  attempt: Attempt,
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

/** Runs one of an agent's hooks. One that throws is tried again, for about a quarter of an hour. */
async function runHook(name: string, hook: () => unknown, { signal, checkpoint }: Attempt): Promise<void> {
  await runUserCode(HOOK_TIMEOUT_MS, hook, signal).catch((error: unknown) => {
    const message = `${name} failed: ${errorMessage(error)}`;
    const failures = (checkpoint.failures = (checkpoint.failures ?? 0) + 1);
    if (failures >= HOOK_TRIES) throw new Fault(message);
    throw new TryAgain(message, backOff(failures, { firstMs: 2000, maxMs: Infinity }));
  });
}
