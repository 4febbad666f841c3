// A worker serves the config that was asked for and, behind it, those served before, whose runs may still be open.
import { existsSync } from 'node:fs';
import { type Agent, agentsByName } from '../../agent/agent.js';
import { errorMessage, UsageError } from '../../common/errors.js';
import type { ServedConfig } from '../../embedded/protocol.js';
import { loadAgents } from '../config/config.js';

/** Besides those with open runs, this many earlier configs stay, so that their ended runs can be resumed. */
const IDLE_CONFIGS_KEPT = 4;

interface Loaded extends ServedConfig {
  /** These agents are served, because no newer config uses their names. */
  taken: Agent[];
  /** The config served these names before, and a newer config has them now. */
  displaced: string[];
  error?: unknown;
}

export interface ServedAgents {
  /** The default agent comes first. */
  agents: Agent[];
  /** These agents come from the config that was asked for. */
  requested: Agent[];
  configs: Loaded[];
}

export async function loadServedAgents(config: string | undefined, earlier: ServedConfig[]): Promise<ServedAgents> {
  const byName = new Map<string, Agent>();
  const configs: Loaded[] = [];
  if (config) configs.push(take({ path: config, agents: [] }, await loadAgents(config), byName));
  for (const before of earlier.filter(({ path }) => path !== config && existsSync(path))) {
    configs.push(await loadEarlier(before, byName));
  }
  // The built-in agent comes last, so that it never displaces one of the user's.
  const builtIn = [...agentsByName(await loadAgents(undefined)).values()];
  takeAgents(builtIn, byName);
  const requested = config ? (configs[0]?.taken ?? []) : builtIn.flatMap(({ name }) => byName.get(name) ?? []);
  return { agents: [...new Set([...requested, ...byName.values()])], requested, configs };
}

async function loadEarlier(before: ServedConfig, byName: Map<string, Agent>): Promise<Loaded> {
  try {
    return take(before, await loadAgents(before.path), byName);
  } catch (error) {
    return { ...take(before, [], byName), agents: before.agents.filter((name) => !byName.has(name)), error };
  }
}

function take(before: ServedConfig, agents: Agent[], byName: Map<string, Agent>): Loaded {
  const displaced = before.agents.filter((name) => byName.has(name));
  const taken = takeAgents([...agentsByName(agents).values()], byName);
  return { path: before.path, agents: taken.map(({ name }) => name), taken, displaced };
}

/** A name means one agent, as a sub-agent too. */
function takeAgents(agents: Agent[], byName: Map<string, Agent>): Agent[] {
  const taken = agents.filter(({ name }) => !byName.has(name));
  for (const agent of taken) byName.set(agent.name, agent);
  for (const tool of taken.flatMap(({ tools }) => tools)) tool.subagent &&= byName.get(tool.subagent.name);
  return taken;
}

/** Throws if an open run needs a config that no longer loads, and otherwise says which configs to remember. */
export async function reviewConfigs(configs: Loaded[], hasOpenRuns: (agents: string[]) => Promise<boolean>) {
  const kept: ServedConfig[] = [];
  const notices: string[] = [];
  for (const { path, agents, displaced, error } of configs) {
    if (await hasOpenRuns(displaced)) {
      notices.push(`Open runs of ${displaced.join(', ')} now use the newer config's agent of that name, not ${path}.`);
    }
    if (error && (await hasOpenRuns(agents))) {
      throw new UsageError(`${errorMessage(error)}\nOpen runs need its agents. Fix it, or delete it to give them up.`);
    }
    const isWanted = kept.length <= IDLE_CONFIGS_KEPT || (await hasOpenRuns(agents));
    if (agents.length > 0 && isWanted) kept.push({ path, agents });
  }
  return { configs: kept, notices };
}
