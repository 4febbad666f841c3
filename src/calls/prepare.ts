import { stringify } from 'safe-stable-stringify';
import type { Agent } from '../agent/agent.js';
import { type Tool, UNPARSED_INPUT } from '../agent/tool.js';
import { runUserCode } from '../agent/user-code.js';
import { asJson } from '../common/as-json.js';
import { errorMessage } from '../common/errors.js';
import type { GateReason } from '../log/entries.js';
import type { ToolTask } from '../log/protocol.js';
import { type CallKey, findKey } from './keys.js';

/** For the user's code that runs before the body: a schema, an approval rule, an MCP server's list of tools. */
const MAX_CHECK_MS = 60_000;

/** A call whose tool exists and whose input is valid. */
export interface Call extends CallKey {
  task: ToolTask;
  tool: Tool;
  input: unknown;
  context: unknown;
  /** Of the run's frozen setting and the tool's current one, the stricter holds. */
  idempotent: boolean;
}

/** Finds the tool and validates the input. What it throws is for the model to read. */
export async function prepareCall(task: ToolTask, agent: Agent): Promise<Call> {
  const { tool, input, context } = await runUserCode(MAX_CHECK_MS, async () => {
    const tool = await findTool(task, agent);
    return { tool, input: await parseInput(task, tool), context: await checkContext(task, tool) };
  });
  const idempotent = (tool.idempotent && task.idempotent === true) || tool.onlyReads?.(input) === true;
  return { task, tool, input, context, idempotent, ...findKey(task) };
}

async function findTool({ name, idempotent }: ToolTask, agent: Agent): Promise<Tool> {
  if (idempotent === undefined) {
    throw new Error(`There is no tool named ${JSON.stringify(name)}. Use one of the tools that you were given.`);
  }
  let tool = agent.tools.find((each) => each.name === name);
  for (const source of agent.sources) tool ??= await source.find(name);
  if (!tool) throw new Error(`The tool ${name} is no longer available. Go on without it.`);
  return tool;
}

async function parseInput({ input }: ToolTask, tool: Tool): Promise<unknown> {
  try {
    if (typeof input === 'object' && input && UNPARSED_INPUT in input) {
      throw new Error('The arguments are not a valid JSON object.');
    }
    // A body may change its input, and the call's identity is derived from the original.
    return await tool.parse(structuredClone(input));
  } catch (error) {
    const hasLongInteger = /"-?\d{16,}"/.test(JSON.stringify(input));
    const hint = hasLongInteger ? '\nAn integer past 2^53 is passed as a string, because a number would round it.' : '';
    throw new Error(`Invalid input for ${tool.name}:\n${errorMessage(error)}${hint}`, { cause: error });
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

/** Why the call needs a person's approval, if it does. A rule that throws counts as a yes. */
export async function reasonToAsk({ task, tool, input, context, idempotent }: Call): Promise<GateReason | undefined> {
  if (await runUserCode(MAX_CHECK_MS, () => tool.needsApproval(input, { context })).catch(() => true)) return 'rule';
  return idempotent && !tool.isKeyed ? undefined : task.guard;
}
