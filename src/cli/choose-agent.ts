import { fork } from 'node:child_process';
import { once } from 'node:events';
import { UsageError } from '../common/errors.js';
import { findConfig } from '../settings/config-path.js';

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
  const child = fork(new URL('../worker/config/default-agent-main.js', import.meta.url), [config], { stdio: 'ignore' });
  const ended = once(child, 'close').then(() => [{ problem: `${config} ended its process as it loaded.` }]);
  const [{ name, problem }] = (await Promise.race([once(child, 'message'), ended])) as [
    { name?: string; problem?: string },
  ];
  if (name) return name;
  throw new UsageError(`${problem}\nIts first agent is the default. To do without the config, give --agent NAME.`);
}
