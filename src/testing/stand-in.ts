// What `runAgent` changes in an agent: who answers it, and how long it pauses.
import { type Agent, type AgentTool, agentsByName } from '../agent/agent.js';
import { isNamed, RetryableError } from '../agent/errors.js';
import type { ModelClient, OtherModel } from '../agent/models.js';
import { directive, readDirective } from '../agent/returns.js';
import { errorMessage, UsageError } from '../common/errors.js';
import type { Reply, Script } from './script.js';

/** A real run retries for a day. Broken streams get fewer tries, because their pauses cannot be skipped. */
const MAX_IN_A_ROW = { errors: 10, 'broken streams': 5 };

/** Makes a throw fail the test at once, where a run would try again. */
export type Guard = <Args extends unknown[], T>(
  work: (...args: Args) => T | Promise<T>,
) => (...args: Args) => Promise<T>;

/** A copy of the agent and its sub-agents that talks only to `client`, and neither sleeps nor pauses before a retry. */
export function standIn(agent: Agent, client: ModelClient, guard: Guard): Agent {
  const copies = new Map([...agentsByName([agent])].map(([name, each]) => [name, { ...each, client }]));
  const hurry = (tool: AgentTool): AgentTool => ({
    ...tool,
    subagent: tool.subagent && copies.get(tool.subagent.name),
    retry: { ...tool.retry, initialMs: 0 },
    rateLimit: undefined,
    async run(input, context) {
      try {
        const result: unknown = await tool.run(input, context);
        return readDirective(result)?.type === 'sleep' ? directive({ type: 'sleep', seconds: 0 }) : result;
      } catch (error) {
        throw isNamed(error, 'RetryableError') ? new RetryableError(errorMessage(error)) : error;
      }
    },
  });
  const toScripted = (other: OtherModel) => ({ ...other, client: other.client && client });
  for (const copy of copies.values()) {
    copy.tools = copy.tools.map(hurry);
    copy.escalate &&= copy.escalate.map(toScripted);
    copy.fallback &&= copy.fallback.map(toScripted);
    copy.onApproval &&= guard(copy.onApproval);
    copy.onAwaiting &&= guard(copy.onAwaiting);
    copy.onEnd &&= guard(copy.onEnd);
  }
  return copies.get(agent.name) ?? agent;
}

/** The same script, but it throws where a run would otherwise wait for long. */
export function withoutWaits(script: Script | readonly (Reply | Script)[]): Script {
  let failures = { errors: 0, 'broken streams': 0 };
  const count = (kind: keyof typeof failures) => {
    if (++failures[kind] <= MAX_IN_A_ROW[kind]) return;
    throw new UsageError(`The script gave ${failures[kind]} ${kind} in a row, and the run would retry for a day.`);
  };
  return async (request, index, way) => {
    const next = typeof script === 'function' ? script : script[index];
    const reply = typeof next === 'function' ? await next(request, index, way) : next;
    if (!reply) throw new UsageError(`The script has run out: it has no reply to request ${index + 1}. Add one.`);
    if (typeof reply !== 'object' || !(Array.isArray(reply) || 'error' in reply || Array.isArray(reply.content))) {
      throw new UsageError(`The script's reply to request ${index + 1} is not a list of blocks, as [text('Hi')] is.`);
    }
    if ('error' in reply) {
      count('errors');
      return { ...reply, headers: { ...reply.headers, 'retry-after-ms': '1' } };
    }
    if ('fault' in reply && reply.fault) {
      count('broken streams');
      return reply.fault === 'stall' ? { ...reply, fault: 'cut' } : reply;
    }
    failures = { errors: 0, 'broken streams': 0 };
    return reply;
  };
}
