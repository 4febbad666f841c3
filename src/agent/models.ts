/** An agent's own model, and the others that may take over from it. */
import type Anthropic from '@anthropic-ai/sdk';
import { is, type Shape } from '../common/options.js';
import { findPrices } from '../log/prices.js';
import type { ModelChoice, Prices } from '../log/spec.js';
import { PRICES } from './budget.js';

/** The part of an Anthropic, Bedrock, Vertex or Foundry client that a run uses. */
export interface ModelClient {
  messages: Pick<Anthropic['messages'], 'stream'>;
  /** It is used when `params` has `betas`. */
  beta?: { messages: object };
  models?: Pick<Anthropic['models'], 'retrieve'>;
  /** The only model that it reaches, if it was made for one. */
  modelId?: string;
}

export interface ModelOptions {
  /** Default `claude-sonnet-5-6`. */
  model?: string;
  /** For one reply. Default 32,000, or less for a small model. One that is cut off in a call gets twice as many. */
  maxTokens?: number;
  /**
   * Further fields of the Messages API, passed through unchecked. `betas` selects the beta API. `null` takes away a
   * default: prompt caching, and summarised thinking where the model always thinks.
   */
  params?: Record<string, unknown>;
  /** Another back end than Anthropic's API. */
  client?: ModelClient;
  /** For a model that longhaul's table lacks. */
  prices?: Prices;
}

/** Without a `client` it has the agent's, and then also the agent's `params` and `maxTokens` unless it has its own. */
export interface OtherModel extends ModelOptions {
  model: string;
}

export interface ModelLists {
  /**
   * Dearer models. When `verify` refuses an answer, an answer does not fit `output`, or the run goes in circles, the
   * next one takes over the conversation for the rest of the turn. No call runs again.
   */
  escalate?: readonly OtherModel[];
  /**
   * When a model has been overloaded or unreachable for about ten seconds, or its account is empty, the next one of
   * these answers. The first is tried again every half minute. A bad request or a rate limit changes nothing.
   */
  fallback?: readonly OtherModel[];
}

export type Models = OtherModel & ModelLists;

/** With all that it has from its agent. */
export interface ResolvedModel extends OtherModel {
  choice?: ModelChoice;
}

export const MODEL_OPTIONS: Shape<ModelOptions> = {
  model: is.filled,
  maxTokens: is.count,
  params: is.object,
  client: is.having('messages', 'an Anthropic client, or what openAICompatible() or fromAiSdk() gives'),
  prices: PRICES,
};

const LIST = is.listOf(is.options<OtherModel>({ ...MODEL_OPTIONS, model: is.required(is.filled) }));
export const MODEL_LISTS: Shape<ModelLists> = { escalate: LIST, fallback: LIST };

const RESERVED_PARAMS = ['model', 'messages', 'system', 'tools', 'max_tokens', 'stream'];
const WITH_EFFORT = /^(.+):(low|medium|high|xhigh|max)$/s;

function inherit(agent: Models, other: OtherModel): OtherModel {
  if (other.client) return other;
  const { model, params = agent.params, maxTokens = agent.maxTokens } = other;
  const prices = other.prices ?? (model === agent.model ? agent.prices : undefined);
  return { model, client: agent.client, params, maxTokens, prices };
}

export const listModels = (agent: Models, list: ModelChoice['list']): ResolvedModel[] =>
  (agent[list] ?? []).map((other, index) => ({
    ...inherit(agent, other),
    choice: { list, index, ...(other.client && { hasClient: true }) },
  }));

const listOthers = (agent: Models) => [...listModels(agent, 'escalate'), ...listModels(agent, 'fallback')];

/** The model that a spec describes. A deploy may have moved it in its list, or taken it out. */
export function findModel(agent: Models, { model, choice }: Pick<ResolvedModel, 'model' | 'choice'>): ResolvedModel {
  const listed = choice ? listModels(agent, choice.list).filter((other) => other.model === model) : [];
  return listed.find((other) => other.choice?.index === choice?.index) ?? listed[0] ?? agent;
}

/** The model that a user names as `NAME` or `NAME:EFFORT`. One from the agent's lists has its client and its prices. */
export function findNamedModel(agent: Models, named: string): ResolvedModel {
  const [, model = named, effort] = WITH_EFFORT.exec(named) ?? [];
  const other = { ...inherit(agent, { model }), prices: findPrices(model) ? undefined : agent.prices };
  const found = [agent, ...listOthers(agent)].find((each) => each.model === model) ?? other;
  const problem = clientProblem(agent, found);
  if (problem) throw new Error(`${problem}.`);
  const output_config = { ...(found.params?.output_config as object | undefined), effort };
  return effort ? { ...found, params: { ...found.params, output_config } } : found;
}

/** Such a client would answer with its own model, under another's name and price. */
function clientProblem(agent: Models, { model, client }: OtherModel): string | undefined {
  const only = client === agent.client && client?.modelId;
  if (!only || model === only || model === agent.model) return undefined;
  return `its client reaches only ${only}. Put ${model} in escalate or fallback, with a client of its own`;
}

export function modelsProblem(agent: Models, budgetName: string | undefined): string | undefined {
  const models = [agent, ...listOthers(agent)];
  for (const each of models) {
    const reserved = RESERVED_PARAMS.find((key) => key in (each.params ?? {}));
    if (reserved) return `params cannot set "${reserved}", which the run sets. Use the agent's own option`;
    if ((budgetName || models.length > 1) && !each.prices && !findPrices(each.model)) {
      const what = budgetName ? `${budgetName} cannot be kept` : 'the costs of its models cannot be added up';
      return `${what}, because the price of ${each.model} is unknown. Set prices: { input, output }`;
    }
  }
  return models.map((each) => clientProblem(agent, each)).find(Boolean);
}
