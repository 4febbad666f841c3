import Anthropic from '@anthropic-ai/sdk';
import type { ModelClient, ModelOptions, OtherModel } from '../agent/models.js';
import type { AgentSpec } from '../log/spec.js';
import { networkDispatcher } from '../settings/network.js';
import { noteClientKeys } from '../settings/sanitise.js';
import { askForJson, type ModelRequest } from './request.js';

type Limits = AgentSpec['limits'];

/** For a back end without a Models API. A "prompt is too long" corrects the window. */
const ASSUMED_LIMITS: Limits = { context: 200_000, output: 64_000 };

/** The ways to the models. */
export class Clients {
  #standard: Anthropic | undefined;
  readonly #limits = new Map<ModelClient, Map<string, Promise<Limits | undefined>>>();

  get(model: ModelOptions): ModelClient {
    const client = model.client ?? (this.#standard ??= new Anthropic({ maxRetries: 0 }));
    noteClientKeys(client);
    return client;
  }

  async fetchLimits({ model, client: own }: OtherModel): Promise<Limits> {
    const client = this.get({ client: own });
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

/** Bedrock has structured outputs only up to the 4.6 models. */
const HAS_FORMAT_ON_BEDROCK = /claude-[a-z]+-4-[56]/;

export function adaptToPlatform(request: ModelRequest, client: ModelClient): ModelRequest {
  const { awsRegion, region } = asCloudClient(client);
  if (!awsRegion && !region) return request;
  return moveLastMark(awsRegion && !HAS_FORMAT_ON_BEDROCK.test(request.model) ? describeFormat(request) : request);
}

function describeFormat(request: ModelRequest): ModelRequest {
  const { output_config: { format, ...config } = {}, system = [], ...rest } = request;
  if (!format) return request;
  const blocks = typeof system === 'string' ? [{ type: 'text', text: system } as const] : system;
  return {
    ...rest,
    ...(Object.keys(config).length > 0 && { output_config: config }),
    system: [...blocks, { type: 'text', text: askForJson(format.schema) }],
  };
}

/** Bedrock and Vertex refuse the top-level `cache_control`. A mark on the last block that can take one means the same. */
function moveLastMark({ cache_control, messages, ...rest }: ModelRequest): ModelRequest {
  const last = messages.at(-1);
  if (!cache_control || !Array.isArray(last?.content)) return { ...rest, messages };
  const content = last.content.map((block, index, all) =>
    index === all.length - 1 ? { ...block, cache_control } : block,
  );
  return { ...rest, messages: messages.with(-1, { ...last, content } as Anthropic.MessageParam) };
}
