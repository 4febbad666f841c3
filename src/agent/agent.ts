import type Anthropic from '@anthropic-ai/sdk';
import type { Duration } from '@temporalio/common/time';
import type { z } from 'zod';
import type { AsJson } from '../common/as-json.js';
import { errorMessage, UsageError } from '../common/errors.js';
import { checkArgument, checkOptions, is, type Shape } from '../common/options.js';
import { SEARCH_TOOLS } from '../log/deferred.js';
import type { RunEnd } from '../log/end.js';
import type { Budget } from '../log/spec.js';
import { ALERT_OPTIONS, type AlertOptions } from './alerts.js';
import { BUDGET } from './budget.js';
import { DAILY_BUDGET, type DailyBudget } from './daily-budget.js';
import { DONE_OPTIONS, type DoneOptions, doneProblem } from './done.js';
import { GUARD_OPTIONS, type GuardOptions } from './guards.js';
import { MODEL_LISTS, MODEL_OPTIONS, type ModelLists, type ModelOptions, modelsProblem } from './models.js';
import { SOURCE, TOOL } from './parts.js';
import { adoptPrograms } from './programs.js';
import { fromRunnable, type RunnableTool } from './runnable.js';
import { toJsonSchema, ZOD_SCHEMA } from './schema.js';
import { resolveSpread, withOrigin } from './spread.js';
import { NAME, nameDefinition, type ParsesContext, type Tool, type ToolSource, toWaitMs } from './tool.js';

/** A tool that runs at Anthropic, such as web search. */
export type ServerTool = Exclude<Anthropic.ToolUnion, Anthropic.Tool>;

export interface ApprovalRequest {
  runId: string;
  callId: string;
  tool: string;
  input: unknown;
}

type System = string | Anthropic.TextBlockParam[];

/** The request has the context too, so that a hook can take either form. */
type Hook<Context> = (request: ApprovalRequest & { context: Context }, run: { context: Context }) => unknown;

/** Hooks get what history holds, and their own types have no say in the agent's. */
type Stored<T> = NoInfer<AsJson<T>>;

export interface AgentOptions<Output = unknown, GivenContext = unknown, Context = GivenContext>
  extends
    ModelOptions,
    ModelLists,
    AlertOptions<Stored<Context>>,
    GuardOptions<Stored<Context>>,
    DoneOptions<Stored<Output>, Stored<Context>> {
  /** 1 to 64 letters, digits, `_` or `-`. Keep it while the agent has open runs. */
  name: string;
  /** For the parent's model, if this is a sub-agent. */
  description?: string;
  /** The schema of the JSON that a run is started with. Tools and hooks get it, and the model never does. */
  context?: z.ZodType<Context, GivenContext>;
  /** The system prompt. A function of the context is called once, when a run starts or is resumed. */
  system?: System | ((context: Stored<Context>) => System | Promise<System>);
  /** Your own and built-in tools, a workspace, sub-agents, MCP servers, and Anthropic's server and runnable tools. */
  tools?: readonly (
    | Tool<unknown, Stored<Context>>
    | (Tool<unknown, NoInfer<Context>> & ParsesContext)
    | ToolSource
    | RunnableTool
    | ServerTool
  )[];
  /** Totals for a run with its sub-agents. Default: 25 dollars and 2,000 steps. */
  budget?: Partial<Budget>;
  /** Dollars in a day, for all its runs, rows and forks with their sub-agents. Past it a run fails with `BudgetExceeded`. */
  dailyBudget?: DailyBudget<Stored<Context>>;
  /**
   * Past this, a summary replaces the context. Default 150,000, or less where a model's price rises with the prompt. It
   * is at most three quarters of the context window.
   */
  compactAtTokens?: number;
  /**
   * The schema of the final answer. It goes to the API as the answer's format, or into the system prompt if the format
   * cannot express it. The answer is stored as JSON: a `Date` or a `URL` becomes a string, a `Set` an array, a `Map` an
   * object, and a `bigint` a number or, past 2^53, a string.
   */
  output?: z.ZodType<Output>;
  /** How long a request for approval stays open, also one of a sub-agent. Default: for ever. */
  approvalTimeout?: Duration;
  /**
   * Is called when a call starts to wait for approval. It gets 10 attempts of a minute each, so it may be called twice.
   * For a sub-agent's call, the top agent's hook is called if it has one.
   */
  onApproval?: Hook<Stored<Context>>;
  /** The same, when an external call starts to wait for its answer. */
  onAwaiting?: Hook<Stored<Context>>;
  /**
   * The same, after a run or a batch has ended, and again if that goes on and ends once more. It may read or resume the
   * run. Sub-agents, dry forks and the runs of a batch do not call it. `wait()` gives it up to 3 s.
   */
  onEnd?(end: RunEnd<Stored<Output>, Stored<Context>>, run: { context: Stored<Context> }): unknown;
}

export interface AgentTool extends Tool {
  /** The agent that a call delegates to, if `subagent()` or `codeMode()` made the tool. */
  subagent?: Agent;
}

export interface Agent<Output = unknown, GivenContext = unknown> extends Omit<AgentOptions, 'tools'> {
  kind: 'agent';
  output?: z.ZodType<Output>;
  context?: z.ZodType<unknown, GivenContext>;
  model: string;
  tools: AgentTool[];
  sources: ToolSource[];
  serverTools: ServerTool[];
  /** It stands for the tools of a `codeMode()`. Its prompt is a program, which takes the model's place. */
  isProgram?: true;
}

const AGENT_OPTIONS: Shape<AgentOptions> = {
  name: is.required(NAME),
  description: is.string,
  context: ZOD_SCHEMA,
  system: is.either(is.string, is.listOf(is.having('text', 'a text block')), is.function),
  tools: is.kind('an array', Array.isArray),
  ...MODEL_OPTIONS,
  ...MODEL_LISTS,
  budget: BUDGET,
  dailyBudget: DAILY_BUDGET,
  compactAtTokens: is.count,
  output: ZOD_SCHEMA,
  approvalTimeout: is.duration,
  onApproval: is.function,
  onAwaiting: is.function,
  onEnd: is.function,
  ...ALERT_OPTIONS,
  ...GUARD_OPTIONS,
  ...DONE_OPTIONS,
};

const AGENT_FIELDS: Shape<Agent> = {
  ...AGENT_OPTIONS,
  kind: is.required(is.oneOf('agent')),
  model: is.required(is.filled),
  tools: is.required(is.listOf(TOOL)),
  sources: is.required(is.listOf(SOURCE)),
  serverTools: is.required(is.listOf(is.object)),
  isProgram: is.boolean,
};

const NOT_A_LIST =
  "tools must be an array, not an object. For a record of the AI SDK's tools, use fromAiSdkTools() from longhaul/ai-sdk.";

export function defineAgent<Output = unknown, GivenContext = unknown, Context = GivenContext>(
  given: AgentOptions<Output, GivenContext, Context>,
): Agent<Output, GivenContext> {
  const options = resolveSpread(given);
  const title = nameDefinition('Agent', options);
  if (is.object.fits(options?.tools)) throw new UsageError(`${title}: ${NOT_A_LIST}`);
  checkOptions(title, options as AgentOptions, AGENT_OPTIONS);
  const model = options.model ?? options.client?.modelId ?? 'claude-sonnet-5-6';
  const parts = { kind: 'agent', model, tools: [], sources: [], serverTools: [] };
  // From here on the context's type is not needed, because its schema has checked every value.
  const agent = { ...options, ...parts } as Agent<Output, GivenContext>;
  for (const [index, tool] of (options.tools ?? []).entries()) {
    if (typeof tool !== 'object' || !tool) refuse(agent, notATool(index));
    if ('kind' in tool && tool.kind === 'tool') agent.tools.push(readTool(title, index, tool));
    else if ('kind' in tool && tool.kind === 'source') {
      checkArgument(title, `tools[${index}]`, tool, SOURCE);
      agent.sources.push(tool);
    } else if ('run' in tool && 'parse' in tool) agent.tools.push(fromRunnable(tool));
    else if ('inputSchema' in tool && !('name' in tool))
      refuse(agent, `tools[${index}] is a tool of the AI SDK. Use fromAiSdkTools() from longhaul/ai-sdk`);
    else if ('type' in tool && CLIENT_RUN.test(String(tool.type)))
      refuse(agent, describeClientTool(index, String(tool.type)));
    else if ('type' in tool && !('input_schema' in tool) && String(tool.type) !== 'function')
      agent.serverTools.push(tool);
    else refuse(agent, notATool(index));
  }
  adoptPrograms(agent);
  const problem =
    nameProblem(agent) ??
    modelsProblem(agent, agent.budget?.usd === undefined ? agent.dailyBudget && 'dailyBudget' : 'budget.usd') ??
    outputProblem(agent) ??
    runProblem(agent) ??
    doneProblem(agent);
  if (problem) refuse(agent, problem);
  return withOrigin(agent, options);
}

/** In `{ ...tool, needsApproval: true }`, the option means what it does in `defineTool`. */
function readTool(title: string, index: number, given: Tool): Tool {
  const { needsApproval } = given as { needsApproval: unknown };
  const tool = typeof needsApproval === 'boolean' ? { ...given, needsApproval: () => needsApproval } : given;
  checkArgument(title, `tools[${index}]`, tool, TOOL);
  return tool;
}

const notATool = (index: number) =>
  `tools[${index}] is not a tool. Wrap yours in defineTool(), an agent in subagent(), and call a built-in, as in sleep()`;

/** Anthropic defines these tools, but does not run them. */
const CLIENT_RUN = /^(bash|text_editor|memory|computer|browser|wait)_(toolset_)?\d+$/;

function describeClientTool(index: number, type: string): string {
  const problem = `tools[${index}] is only the definition of ${type}, a client tool, which Anthropic does not run`;
  const runnable = 'make it runnable: { ...definition, parse: (input) => input, run: (input) => ... }';
  if (type.startsWith('bash')) return `${problem}. Use runCommand() from longhaul/tools, or ${runnable}`;
  if (type.startsWith('text'))
    return `${problem}. Use readFile(), writeFile() and editFile() from longhaul/tools, or ${runnable}`;
  if (type.startsWith('memory')) return `${problem}. Use memory({ dir }) from longhaul/tools, or ${runnable}`;
  if (type.startsWith('wait')) return `${problem}. Use sleep() from longhaul/tools`;
  if (!type.includes('toolset')) return `${problem}. Use an MCP server with mcpServer(), or ${runnable}`;
  return `${problem}. longhaul cannot run a toolset: use mcpServer(), or write each action with defineTool()`;
}

function outputProblem({ output }: Agent): string | undefined {
  try {
    if (output) toJsonSchema(output);
    return undefined;
  } catch (error) {
    return `output cannot be used: ${errorMessage(error)}`;
  }
}

function runProblem({ approvalTimeout }: Agent): string | undefined {
  try {
    return void toWaitMs(approvalTimeout);
  } catch (error) {
    return `approvalTimeout cannot be used: ${errorMessage(error)}`;
  }
}

export const SEARCH_NAME_TAKEN = `one of its tools is named "${SEARCH_TOOLS}", as is the tool that finds the deferred ones. Rename yours`;

function nameProblem({ tools, sources, serverTools }: Agent): string | undefined {
  const names = [...tools, ...sources, ...serverTools].flatMap((tool) => ('name' in tool ? [tool.name] : []));
  names.push(...sources.flatMap(({ toolNames = [] }) => toolNames));
  if (names.includes(SEARCH_TOOLS) && tools.some(({ deferred }) => deferred)) return SEARCH_NAME_TAKEN;
  const repeated = names.find((other, index) => names.indexOf(other) < index);
  return repeated && `two of its tools are named "${repeated}". Rename one`;
}

function refuse(agent: Agent, problem: string): never {
  throw new UsageError(`Agent ${JSON.stringify(agent.name)}: ${problem}.`);
}

/** These agents and all their sub-agents, by name, the default one first. */
export function agentsByName(agents: readonly Agent[], found = new Map<string, Agent>()): Map<string, Agent> {
  for (const agent of agents) {
    // A copy that was made by spreading has not been through `defineAgent`.
    checkOptions(nameDefinition('Agent', agent), agent, AGENT_FIELDS);
    if ((found.get(agent.name) ?? agent) !== agent) refuse(agent, 'two agents have this name. Rename one');
    found.set(agent.name, agent);
    const subagents = agent.tools.flatMap((tool) => tool.subagent ?? []);
    agentsByName(subagents, found);
  }
  return found;
}
