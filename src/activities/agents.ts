import type { Agent } from '../agent/agent.js';
import type { Agents } from '../calls/prepare.js';
import { type Attempt, Fault, TryAgain } from '../log/attempt.js';
import type { HookTask } from '../log/protocol.js';

/** A new run waits this long for a worker that has its agent. An open run waits for as long as it takes. */
export const NEW_RUN_PATIENCE_MS = 15_000;

/** Projects may share a task queue, so a worker that lacks the agent hands the task back for another to take. */
export function findAgent(
  agents: Map<string, Agent>,
  name: string | undefined,
  { checkpoint }: Attempt,
  patienceMs = Infinity,
): Agent {
  const agent = name === undefined ? agents.values().next().value : agents.get(name);
  if (agent) return agent;
  const waitedMs = Date.now() - (checkpoint.unclaimedSince ??= Date.now());
  const message = `No worker has an agent named ${JSON.stringify(name)}. The latest to be asked has: ${[...agents.keys()].join(', ')}.`;
  if (waitedMs > patienceMs) throw new Fault(message, 'UnknownAgent');
  throw new TryAgain(message, Math.min(50 + waitedMs / 20, 10_000));
}

/** The call's own agent, and then those above it. No call runs on a worker that lacks one of their policies. */
export function findAgents(agents: Map<string, Agent>, { agent, above = [] }: HookTask, attempt: Attempt): Agents {
  return [findAgent(agents, agent, attempt), ...above.toReversed().map((name) => findAgent(agents, name, attempt))];
}
