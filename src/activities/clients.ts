import Anthropic from '@anthropic-ai/sdk';
import type { Agent, ModelClient } from '../agents/agent.js';
import type { AgentSpec } from '../core/spec.js';
import { noteKeysOf } from './secrets.js';

type Limits = AgentSpec['limits'];

/** For a back end without a Models API. A "prompt is too long" corrects the window. */
const ASSUMED_LIMITS: Limits = { context: 200_000, output: 64_000 };

/** Each agent's way to its model. */
export class Clients {
  #standard: Anthropic | undefined;
  readonly #limits = new Map<ModelClient, Map<string, Promise<Limits | undefined>>>();

  of(agent: Agent): ModelClient {
    const client = agent.client ?? (this.#standard ??= new Anthropic({ maxRetries: 0 }));
    noteKeysOf(client);
    return client;
  }

  async limitsOf(agent: Agent, model: string): Promise<Limits> {
    const client = this.of(agent);
    const byModel = this.#limits.get(client) ?? new Map<string, Promise<Limits | undefined>>();
    this.#limits.set(client, byModel);
    if (!byModel.has(model)) byModel.set(model, askForLimits(client, model));
    const limits = await byModel.get(model);
    if (!limits) byModel.delete(model);
    return limits ?? ASSUMED_LIMITS;
  }
}

/** If this fails for a reason that matters, the first real request says so in the API's own words. */
async function askForLimits(client: ModelClient, model: string): Promise<Limits | undefined> {
  try {
    const info = await client.models?.retrieve(model, undefined, { maxRetries: 0, timeout: 3000 });
    return {
      context: info?.max_input_tokens ?? ASSUMED_LIMITS.context,
      output: info?.max_tokens ?? ASSUMED_LIMITS.output,
    };
  } catch {
    return undefined;
  }
}
