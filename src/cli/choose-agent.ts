import { fork } from 'node:child_process';
import { once } from 'node:events';
import { errorMessage, UsageError } from '../common/errors.js';
import { findConfig } from '../settings/config-path.js';
import type { ListedAgent } from '../worker/config/list-agents-main.js';

/** Chooses a new run's agent. `served` lists the embedded worker's agents, with the default first. */
export async function chooseAgent(
  { agent, config }: { agent?: string; config?: string },
  served: string[] | undefined,
): Promise<string | undefined> {
  if (!served) return agent ?? findDefaultAgent(findConfig(config));
  if (agent === undefined || served.includes(agent)) return agent ?? served[0];
  throw new UsageError(`There is no agent ${JSON.stringify(agent)}. Give --agent one of: ${served.join(', ')}`);
}

/** On a shared service, a run that names no agent would get the first agent of any project's worker. */
async function findDefaultAgent(config: string | undefined): Promise<string | undefined> {
  if (!config) return undefined;
  const [first] = await listAgents(config).catch((error: unknown) => {
    const remedy = 'Its first agent is the default. To do without the config, give --agent NAME.';
    throw new UsageError(`${errorMessage(error)}\n${remedy}`);
  });
  return first?.name;
}

/** The agents that a config exports. Without a config, the built-in one. */
export async function listAgents(config: string | undefined, context?: unknown): Promise<ListedAgent[]> {
  const child = fork(new URL('../worker/config/list-agents-main.js', import.meta.url), { stdio: 'ignore' });
  child.send({ config, context });
  const ended = once(child, 'close').then(() => [{ problem: `${config} ended its process as it loaded.` }]);
  const [{ agents, problem }] = (await Promise.race([once(child, 'message'), ended])) as [
    { agents?: ListedAgent[]; problem?: string },
  ];
  if (agents) return agents;
  throw new UsageError(problem);
}
