/** Describes an agent as JSON, for history to freeze. */
import type Anthropic from '@anthropic-ai/sdk';
import { type Agent, type AgentTool, SEARCH_NAME_TAKEN } from '../agent/agent.js';
import { describeDone } from '../agent/done.js';
import { findNamedModel, listModels, type ResolvedModel } from '../agent/models.js';
import { readsOf, type Tool, toWaitMs } from '../agent/tool.js';
import { isDeferred, SEARCH_TOOLS } from '../log/deferred.js';
import { FORMAT } from '../log/format.js';
import { findPrices, regionalPrices } from '../log/prices.js';
import type { OpenTask } from '../log/protocol.js';
import { type AgentSpec, DEFAULT_BUDGET, type JsonSchema, type ModelSpec, type ToolTraits } from '../log/spec.js';
import { withSignatures } from '../tools/code-mode.js';
import { searchTools } from '../tools/search-tools.js';
import { isRegional } from './clients.js';
import { describeOutput } from './output.js';
import { askForJson } from './request.js';
import { findTextField, SUMMARY_TOOL } from './summary.js';

const CACHED = { type: 'ephemeral' } as const;
/** These always think, and by default keep it to themselves. Other models refuse the setting. */
const ALWAYS_THINKS = /claude-(opus-5-[56]|sonnet-5-6|(fable|mythos)-5-[12])/;

/** The model that an execution begins with. */
export function findFirstModel(agent: Agent, { model, choice }: Pick<OpenTask, 'model' | 'choice'>): ResolvedModel {
  if (model) return findNamedModel(agent, model);
  return (choice && listModels(agent, choice.list)[choice.index]) ?? agent;
}

/** The agent as the model meets it. `recorded` stands in for the tools of its sources, where those are not listed. */
export function describeAgent(
  agent: Agent,
  tools: Tool[],
  {
    named,
    model = agent,
    limits,
    recorded = [],
    system = typeof agent.system === 'function' ? undefined : agent.system,
  }: Pick<AgentSpec, 'limits' | 'system'> & { named?: string; model?: ResolvedModel; recorded?: AgentSpec['tools'] },
): AgentSpec {
  const { enforced, described } = describeOutput(agent);
  const own = [...tools.map(toDefinition), ...recorded];
  const needsSearch = tools.some(({ deferred }) => deferred) || recorded.some(isDeferred);
  if (needsSearch && tools.some(({ name }) => name === SEARCH_TOOLS)) throw new Error(`${SEARCH_NAME_TAKEN}.`);
  const search = needsSearch ? [searchTools(own.filter(isDeferred))] : [];
  const definitions = [...own, ...search.map(toDefinition), ...agent.serverTools];
  const needsSummaryTool = enforced && !findTextField(enforced) && definitions.length > 0;
  return {
    format: FORMAT,
    name: agent.name,
    ...describeModel(model, limits, agent, enforced),
    // A model that the user has named answers alone.
    escalations: (!named && agent.escalate?.length) || undefined,
    system: buildSystem(system, agent, described),
    tools: needsSummaryTool ? [...definitions, SUMMARY_TOOL] : definitions,
    traits: Object.fromEntries([...tools, ...search].map((tool) => [tool.name, toTraits(tool)])),
    typed: agent.output !== undefined,
    outputSchema: described,
    budget: {},
    approvalTimeoutMs: toWaitMs(agent.approvalTimeout),
    ...(agent.onEnd && { hasOnEnd: true }),
    ...(agent.onAlert && { hasOnAlert: true }),
    ...describeDone(agent),
  };
}

/** A program as history freezes it. It has no model, so it costs nothing and no result has to fit a window. */
export function describeProgram(agent: Agent, tools: AgentTool[]): AgentSpec {
  return {
    format: FORMAT,
    name: agent.name,
    isProgram: true,
    model: 'program',
    // An approver's edit is checked against these.
    tools: tools.map(({ definition }) => definition),
    traits: Object.fromEntries(tools.map((tool) => [tool.name, { ...toTraits(tool), isKeyed: tool.isKeyed }])),
    params: {},
    typed: false,
    maxTokens: 0,
    limits: { context: 0, output: 0 },
    compactAtTokens: 0,
    budget: {},
    prices: { input: 0, output: 0 },
    approvalTimeoutMs: toWaitMs(agent.approvalTimeout),
  };
}

/** `schema` is the answer's enforced format. */
export function describeModel(
  { model, choice, client, params, maxTokens, prices }: ResolvedModel,
  limits: ModelSpec['limits'],
  { compactAtTokens }: Agent,
  schema: JsonSchema | undefined,
): ModelSpec {
  const listed = findPrices(model);
  return {
    model,
    choice,
    params: buildParams(params, model, schema),
    maxTokens: maxTokens ?? Math.min(32_000, limits.output, Math.ceil(limits.context / 5)),
    limits,
    // The request for a summary is longer than the threshold, and should stay below a rise in the price too.
    compactAtTokens: compactAtTokens ?? Math.min(150_000, 0.9 * (listed?.long?.above ?? Infinity)),
    prices: prices ?? (listed && client && isRegional(client, model) ? regionalPrices(listed) : listed),
  };
}

export function findBudget(agent: Agent, { model, prices }: ModelSpec, task: OpenTask): AgentSpec['budget'] {
  if (!prices && (task.needsPrice || agent.budget?.usd !== undefined || agent.dailyBudget)) {
    throw new Error(`a budget in dollars needs the price of ${model}. Set prices: { input, output } on the agent.`);
  }
  const { usd, steps } = task.isSubagent ? ({} as AgentSpec['budget']) : DEFAULT_BUDGET;
  return { usd: agent.budget?.usd ?? (task.isRow ? undefined : usd), steps: agent.budget?.steps ?? steps };
}

/** Its own tools, and those of its MCP servers. A notice says which was left out. */
export async function listTools(agent: Agent): Promise<{ tools: Tool[]; notices: string[] }> {
  const lists = await Promise.all(agent.sources.map((source) => source.list()));
  const [tools, notices] = [[...agent.tools], lists.flatMap((list) => list.notices)];
  for (const [index, tool] of tools.entries()) {
    if (!tool.subagent?.isProgram || tool.subagent.sources.length === 0) continue;
    tools[index] = withSignatures(tool, (await listTools(tool.subagent)).tools);
  }
  for (const tool of lists.flatMap((list) => list.tools)) {
    if (tools.some(({ name }) => name === tool.name)) notices.push(`A second tool named ${tool.name} is left out.`);
    else tools.push(tool);
  }
  return { tools, notices };
}

/** The API refuses a cache mark on a deferred tool. */
function toDefinition({ definition, deferred }: Tool): Anthropic.ToolUnion {
  if (!deferred) return definition;
  const { cache_control: _, ...unmarked } = definition as Anthropic.Tool;
  return { ...unmarked, defer_loading: true };
}

const toTraits = (tool: AgentTool): ToolTraits => ({
  idempotent: tool.idempotent,
  parallel: tool.parallel,
  ...(tool.subagent && { delegates: true }),
  ...(tool.subagent?.isProgram && { runsProgram: true }),
  ...(tool.external && { external: tool.external }),
  ...(readsOf(tool) !== 'private' && { reads: readsOf(tool) }),
  ...(tool.outbound && { outbound: true }),
});

/** The mark on `system` lets runs of one agent share a cached prefix. A lifetime set in `params` must hold for both marks. */
function buildSystem(
  system: AgentSpec['system'] = '',
  { params }: Agent,
  schema: JsonSchema | undefined,
): AgentSpec['system'] {
  const demand = schema && askForJson(schema);
  if (typeof system !== 'string') return demand ? [...system, { type: 'text', text: demand }] : system;
  const text = [system.trim() && system, demand].filter(Boolean).join('\n\n').toWellFormed();
  const cache_control = (params && 'cache_control' in params ? params.cache_control : CACHED) as typeof CACHED | null;
  return text ? [{ type: 'text', text, ...(cache_control && { cache_control }) }] : undefined;
}

function buildParams(
  params: ResolvedModel['params'] = {},
  model: string,
  schema: JsonSchema | undefined,
): AgentSpec['params'] {
  const format = schema && { type: 'json_schema', schema };
  const all = {
    cache_control: CACHED,
    ...(ALWAYS_THINKS.test(model) && { thinking: { type: 'adaptive', display: 'summarized' } }),
    ...params,
    ...(format && { output_config: { ...(params.output_config as Anthropic.OutputConfig | undefined), format } }),
  };
  // `null` in `params` takes one of the defaults away.
  return Object.fromEntries(Object.entries(all).filter(([, value]) => value !== null));
}
