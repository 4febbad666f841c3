// Lists a config's agents. It is a process of its own, since a config may print, or hold handles open.
import { once } from 'node:events';
import type { Agent } from '../../agent/agent.js';
import { parseContext } from '../../agent/context.js';
import { errorMessage } from '../../common/errors.js';
import { loadAgents } from './config.js';

export interface ListedAgent extends Pick<Agent, 'name' | 'description'> {
  /** Why it would refuse the context that was given. */
  contextProblem?: string;
}

const [{ config, context }] = (await once(process, 'message')) as [{ config?: string; context?: unknown }];

const toListed = async (agent: Agent): Promise<ListedAgent> => ({
  name: agent.name,
  description: agent.description,
  contextProblem: await parseContext(agent, context).then(() => undefined, errorMessage),
});

const answer = await loadAgents(config).then(
  async (agents) => ({ agents: await Promise.all([...new Set(agents)].map(toListed)) }),
  (error: unknown) => ({ problem: errorMessage(error) }),
);
process.send?.(answer, () => process.exit());
