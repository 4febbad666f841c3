import Anthropic from '@anthropic-ai/sdk';
import type { Agent, ModelClient } from '../agent/agent.js';
import type { AgentSpec } from '../log/spec.js';
import { networkDispatcher } from '../settings/network.js';
import { noteClientKeys } from '../settings/sanitise.js';
import type { ModelRequest } from './request.js';

type Limits = AgentSpec['limits'];

/** For a back end without a Models API. A "prompt is too long" corrects the window. */
const ASSUMED_LIMITS: Limits = { context: 200_000, output: 64_000 };

/** Each agent's way to its model. */
export class Clients {
  #standard: Anthropic | undefined;
  readonly #limits = new Map<ModelClient, Map<string, Promise<Limits | undefined>>>();

  get(agent: Agent): ModelClient {
    const client = agent.client ?? (this.#standard ??= new Anthropic({ maxRetries: 0 }));
    noteClientKeys(client);
    return client;
  }

  async fetchLimits(agent: Agent, model: string): Promise<Limits> {
    const client = this.get(agent);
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
    const info = await client.models?.retrieve(model, undefined, {
      maxRetries: 0,
      timeout: 3000,
      ...(await networkOptions(client)),
    });
    return {
      context: info?.max_input_tokens ?? ASSUMED_LIMITS.context,
      output: info?.max_tokens ?? ASSUMED_LIMITS.output,
    };
  } catch {
    return undefined;
  }
}

/** A client that brings its own options for `fetch` has chosen its own way to the network. */
export async function networkOptions(client: ModelClient): Promise<Anthropic.RequestOptions> {
  if (Reflect.get(client, 'fetchOptions')) return {};
  return { fetchOptions: { dispatcher: await networkDispatcher() } as Anthropic.RequestOptions['fetchOptions'] };
}

/** Bedrock's client has `awsRegion`, and Vertex's has `region`. */
const asCloudClient = (client: ModelClient) => client as { awsRegion?: string; region?: string };

export function isRegional(client: ModelClient, model: string): boolean {
  const { awsRegion, region = 'global' } = asCloudClient(client);
  return awsRegion ? !/(^|\/)global\./.test(model) : region !== 'global';
}

/** Bedrock and Vertex refuse the top-level `cache_control`. A mark on the last block that can take one means the same. */
export function adaptToPlatform(request: ModelRequest, client: ModelClient): ModelRequest {
  const { awsRegion, region } = asCloudClient(client);
  if (!awsRegion && !region) return request;
  const { cache_control, messages, ...rest } = request;
  const last = messages.at(-1);
  if (!cache_control || !Array.isArray(last?.content)) return { ...rest, messages };
  const content = last.content.map((block, index, all) =>
    index === all.length - 1 ? { ...block, cache_control } : block,
  );
  return { ...rest, messages: messages.with(-1, { ...last, content } as Anthropic.MessageParam) };
}
