import { stringify } from 'safe-stable-stringify';
import type { Agent, AgentTool } from '../agent/agent.js';
import { type Tool, UNPARSED_INPUT } from '../agent/tool.js';
import { runUserCode } from '../agent/user-code.js';
import { asJson } from '../common/as-json.js';
import { errorMessage } from '../common/errors.js';
import { describeInvalidInput } from '../log/calls.js';
import { SEARCH_TOOLS } from '../log/deferred.js';
import type { Change, Tries } from '../log/entries.js';
import type { ToolTask } from '../log/protocol.js';
import { searchTools } from '../tools/search-tools.js';
import { type CallKey, findKey } from './keys.js';

/** For the user's code round the body: a schema, an approval rule, a hook, an MCP server's list of tools. */
export const MAX_CHECK_MS = 60_000;

/** The call's own agent, and then those of the runs above it. */
export type Agents = [Agent, ...Agent[]];

/** A call whose tool exists and whose input is valid. */
export interface Call extends CallKey {
  task: ToolTask;
  agents: Agents;
  tool: AgentTool;
  /** What runs: the task's input or a hook's change of it, as JSON and as the schema has parsed that. */
  givenInput: unknown;
  input: unknown;
  context: unknown;
  /** Of the run's frozen setting and the tool's current one, the stricter holds. */
  idempotent: boolean;
  tries: Tries;
  /** When this attempt began. */
  since: number;
  changed?: Change;
  /** The agent whose `beforeCall` wants a person to decide. */
  askedBy?: string;
}

/** Finds the tool and validates the input. What it throws is for the model to read. */
export function prepareCall(task: ToolTask, agents: Agents, tries: Tries): Promise<Call> {
  return runUserCode(MAX_CHECK_MS, async () => {
    const [{ changed }, since] = [task, Date.now()];
    const tool = await findTool(task, agents[0]);
    const input = await takeInput(task, tool, changed ? changed.input : task.input);
    return {
      task,
      agents,
      tool,
      ...input,
      context: await checkContext(task, tool),
      tries,
      since,
      changed,
      ...findKey(task),
    };
  });
}

export async function takeInput(task: ToolTask, tool: Tool, givenInput: unknown) {
  const input = await parseInput(givenInput, tool);
  const idempotent = (tool.idempotent && task.idempotent === true) || tool.onlyReads?.(input) === true;
  return { givenInput, input, idempotent };
}

async function findTool({ name, idempotent }: ToolTask, agent: Agent): Promise<Tool> {
  if (idempotent === undefined) {
    throw new Error(`There is no tool named ${JSON.stringify(name)}. Use one of the tools that you were given.`);
  }
  let tool = agent.tools.find((each) => each.name === name);
  for (const source of agent.sources) tool ??= await source.find(name);
  if (name === SEARCH_TOOLS) tool ??= searchTools();
  if (!tool) throw new Error(`The tool ${name} is no longer available. Go on without it.`);
  return tool;
}

async function parseInput(input: unknown, tool: Tool): Promise<unknown> {
  try {
    if (typeof input === 'object' && input && UNPARSED_INPUT in input) {
      throw new Error('The arguments are not a valid JSON object.');
    }
    // A body may change its input, and the call's identity is derived from the original.
    return await tool.parse(structuredClone(input));
  } catch (error) {
    const hasLongInteger = /"-?\d{16,}"/.test(JSON.stringify(input));
    const hint = hasLongInteger ? '\nAn integer past 2^53 is passed as a string, because a number would round it.' : '';
    throw new Error(describeInvalidInput(tool.name) + errorMessage(error) + hint, { cause: error });
  }
}

/** The schema's own message might quote the context, which the model must not see. */
async function checkContext(
  { context, givenContext }: ToolTask,
  { name, parseContext: parse }: Tool,
): Promise<unknown> {
  if (!parse) return context;
  // An agent's schema has made `context`. A tool's that makes the same of what was given must not transform it again.
  for (const given of givenContext === undefined ? [] : [givenContext, overlay(context, givenContext)]) {
    const parsed = await parse(given).catch(() => undefined);
    // Earlier releases stored a Set or a Map as `{}`, which is what `stringify` makes of it unconverted.
    const isSame = (form: unknown) => stringify(overlay(context, form)) === stringify(context);
    if (parsed && [asJson(parsed), parsed].some(isSame)) return parsed;
  }
  return parse(context ?? {}).catch((error: unknown) => {
    throw new Error(`${name} cannot be used, because the run lacks the context that it needs.`, { cause: error });
  });
}

const overlay = (below: unknown, above: unknown): object => ({ ...(below as object), ...(above as object) });
