import { type Agent, agentsByName } from '../../agent/agent.js';
import { UsageError } from '../../common/errors.js';
import { assistant } from '../../tools/assistant.js';
import { describeConfigError } from './config-error.js';
import { importConfig } from './import-config.js';

/** Loads the agents that a config exports. Without a config, it returns the built-in agent. */
export async function loadAgents(config: string | undefined): Promise<Agent[]> {
  if (!config) return [assistant()];
  try {
    const agents = agentsIn(await importConfig(config));
    agentsByName(agents);
    return agents;
  } catch (error) {
    throw new UsageError(describeConfigError(config, error), { cause: error });
  }
}

function agentsIn(exported: unknown): Agent[] {
  // A module that was compiled to CommonJS has its default export one level deeper.
  if (typeof exported === 'object' && exported && 'default' in exported) return agentsIn(exported.default);
  const agents: unknown[] = [exported].flat();
  if (agents.length > 0 && agents.every(isAgent)) return agents;
  throw new UsageError(
    'Its default export must be an agent or an array of agents: export default defineAgent({ ... })',
  );
}

const isAgent = (value: unknown): value is Agent => (value as Partial<Agent> | undefined)?.kind === 'agent';
