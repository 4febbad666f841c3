import type { Agent } from '../agent/agent.js';
import { UsageError } from '../common/errors.js';
import type { Environment } from './settings.js';

export const usesDefaultClient = (agent: Agent) => !agent.client && !agent.isProgram;

/** Whether the Anthropic SDK would find a key, a token, a profile or a federated identity. It asks no server. */
export async function hasCredentials(env: Environment): Promise<boolean> {
  if (env.ANTHROPIC_API_KEY?.trim() || env.ANTHROPIC_AUTH_TOKEN?.trim()) return true;
  const { loadConfig } = await import('@anthropic-ai/sdk/core/credentials');
  // A broken profile is one that the user meant to use, and the run will fail with the SDK's own words.
  return loadConfig().then(Boolean, () => true);
}

export const missingCredentials = () =>
  new UsageError('ANTHROPIC_API_KEY is not set. Export it or put it in .env, or give the agent a client of its own.');
