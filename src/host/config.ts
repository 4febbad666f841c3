import { createRequire } from 'node:module';
import { fileURLToPath, pathToFileURL } from 'node:url';
import { register } from 'tsx/esm/api';
import { register as registerRequire } from 'tsx/cjs/api';
import { type Agent, agentsByName } from '../agents/agent.js';
import { UsageError } from '../core/errors.js';
import { assistant } from '../tools/assistant.js';
import { describeConfigError } from './config-error.js';

let onFiles: (files: string[]) => void = () => {};
let loaders: unknown[] | undefined;

/** Tells `listener` the files that configs import, also those that a tool imports later. */
export function watchImports(listener: typeof onFiles): void {
  onFiles = listener;
}

/** The agents that a config exports, or without one the built-in agent. */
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

/** In a package that is not `"type": "module"`, a .ts or .js file goes through `require`, so both loaders are needed. */
async function importConfig(config: string): Promise<unknown> {
  const onImport = (url: string) => url.startsWith('file:') && onFiles([fileURLToPath(url)]);
  loaders ??= [register({ onImport }), registerRequire()];
  const { cache } = createRequire(import.meta.url);
  const before = new Set(Object.keys(cache));
  try {
    return await import(pathToFileURL(config).href);
  } finally {
    onFiles([config, ...Object.keys(cache).filter((file) => !before.has(file))]);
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
