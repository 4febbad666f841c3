import type Anthropic from '@anthropic-ai/sdk';
import { transformJSONSchema } from '@anthropic-ai/sdk/lib/transform-json-schema';
import { Context } from '@temporalio/activity';
import type { Agent } from '../agents/agent.js';
import { toJsonSchema } from '../agents/schema.js';
import type { Tool } from '../agents/tool.js';
import { messageOf, type RunErrorType } from '../core/errors.js';
import type { Discarded, Opened } from '../core/log.js';
import { pricesOf } from '../core/prices.js';
import type { OpenTask } from '../core/protocol.js';
import { type AgentSpec, DEFAULT_BUDGET, FORMAT, type ToolTraits } from '../core/spec.js';
import { isSearchable } from '../history/search.js';
import type { Clients } from './clients.js';
import { isSealed, lastBeat, type Retry } from './jobs.js';
import { sanitise } from './secrets.js';

const LISTING_TRIES = 4;
const CACHED = { type: 'ephemeral' } as const;
/** These always think, and by default keep it to themselves. Other models refuse the setting. */
const ALWAYS_THINKS = /claude-(opus-5-[56]|sonnet-5-6|(fable|mythos)-5-[12])/;

export function fatal(type: RunErrorType, message: string): Discarded {
  return { type: 'discarded', final: true, error: { type, message: sanitise(message) } };
}

export function unknownAgent(name: string | undefined, agents: Map<string, Agent>): Discarded {
  const known = [...agents.keys()].join(', ');
  return fatal('UnknownAgent', `There is no agent named ${JSON.stringify(name)}. The worker has: ${known}.`);
}

/** Describes an agent as JSON, for history to freeze. */
export class Opener {
  #searchable = false;
  #checkedAt = 0;

  constructor(
    private readonly agents: Map<string, Agent>,
    private readonly clients: Clients,
  ) {}

  async open(task: OpenTask): Promise<Opened | Discarded | Retry> {
    const agent = task.agent === undefined ? this.agents.values().next().value : this.agents.get(task.agent);
    if (!agent) return unknownAgent(task.agent, this.agents);
    let listed: Listed;
    try {
      listed = await listTools(agent);
    } catch (error) {
      const reason = `The agent's tools could not be listed: ${messageOf(error)}`;
      if (lastBeat().failures + 1 >= LISTING_TRIES) return fatal('Unavailable', reason);
      return { type: 'retry', reason: sanitise(reason), delayMs: 1000 * 2 ** lastBeat().failures };
    }
    try {
      const [spec, searchable] = await Promise.all([this.#specOf(agent, listed.tools, task), this.#isSearchable()]);
      const notices = listed.notices.length > 0 ? listed.notices.map(sanitise) : undefined;
      return { type: 'opened', spec, service: { searchable, sealed: isSealed() }, notices };
    } catch (error) {
      return fatal('InvalidAgent', `The agent ${agent.name} cannot run: ${messageOf(error)}`);
    }
  }

  async #specOf(agent: Agent, tools: Tool[], task: OpenTask): Promise<AgentSpec> {
    const model = task.model ?? agent.model;
    const prices = model === agent.model ? (agent.prices ?? pricesOf(model)) : (pricesOf(model) ?? agent.prices);
    if (!prices && (task.needsPrice || agent.budget?.usd !== undefined)) {
      throw new Error(`a budget in dollars needs the price of ${model}. Set prices: { input, output } on the agent.`);
    }
    const limits = await this.clients.limitsOf(agent, model);
    const { usd, steps } = task.isSubagent ? ({} as AgentSpec['budget']) : DEFAULT_BUDGET;
    return {
      ...specOfAgent(agent, tools, { model, limits }),
      budget: { usd: agent.budget?.usd ?? usd, steps: agent.budget?.steps ?? steps },
      prices,
    };
  }

  /** Setting an attribute that the service lacks would wedge the workflow. A "no" is checked again after a minute. */
  async #isSearchable(): Promise<boolean> {
    if (!this.#searchable && Date.now() > this.#checkedAt + 60_000) {
      this.#searchable = await isSearchable(Context.current().client);
      this.#checkedAt = Date.now();
    }
    return this.#searchable;
  }
}

/** The agent as the model meets it. Money is left to the caller. */
export function specOfAgent(
  agent: Agent,
  tools: Tool[],
  { model, limits }: Pick<AgentSpec, 'model' | 'limits'>,
): AgentSpec {
  return {
    format: FORMAT,
    name: agent.name,
    model,
    system: systemOf(agent),
    tools: [...tools.map(({ definition }) => definition), ...agent.serverTools],
    traits: Object.fromEntries(tools.map((tool) => [tool.name, traitsOf(tool)])),
    params: paramsOf(agent, model),
    typed: agent.output !== undefined,
    maxTokens: agent.maxTokens ?? Math.min(32_000, limits.output, Math.ceil(limits.context / 5)),
    limits,
    compactAtTokens: agent.compactAtTokens ?? 150_000,
    budget: {},
  };
}

interface Listed {
  tools: Tool[];
  notices: string[];
}

async function listTools(agent: Agent): Promise<Listed> {
  const lists = await Promise.all(agent.sources.map((source) => source.list()));
  const listed: Listed = { tools: [...agent.tools], notices: lists.flatMap(({ notices }) => notices) };
  for (const tool of lists.flatMap(({ tools }) => tools)) {
    if (listed.tools.some(({ name }) => name === tool.name))
      listed.notices.push(`A second tool named ${tool.name} is left out.`);
    else listed.tools.push(tool);
  }
  return listed;
}

const traitsOf = ({ idempotent, parallel, subagent }: Tool): ToolTraits => ({
  idempotent,
  parallel,
  ...(subagent && { delegates: true }),
});

/** The mark on `system` lets runs of one agent share a cached prefix. A lifetime set in `params` must hold for both marks. */
function systemOf({ system, params }: Agent): AgentSpec['system'] {
  if (typeof system !== 'string') return system;
  if (!system.trim()) return undefined;
  const cache_control = (params && 'cache_control' in params ? params.cache_control : CACHED) as typeof CACHED | null;
  return [{ type: 'text', text: system.toWellFormed(), ...(cache_control && { cache_control }) }];
}

function paramsOf({ params = {}, output }: Agent, model: string): AgentSpec['params'] {
  const format = output && { type: 'json_schema', schema: transformJSONSchema(toJsonSchema(output)) };
  const all = {
    cache_control: CACHED,
    ...(ALWAYS_THINKS.test(model) && { thinking: { type: 'adaptive', display: 'summarized' } }),
    ...params,
    ...(format && { output_config: { ...(params.output_config as Anthropic.OutputConfig | undefined), format } }),
  };
  // `null` in `params` takes one of the defaults away.
  return Object.fromEntries(Object.entries(all).filter(([, value]) => value !== null));
}
