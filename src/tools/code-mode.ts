import { z } from 'zod';
import { type Agent, type AgentTool, defineAgent } from '../agent/agent.js';
import { directive } from '../agent/returns.js';
import type { RunnableTool } from '../agent/runnable.js';
import type { Tool, ToolSource } from '../agent/tool.js';
import { errorMessage, UsageError } from '../common/errors.js';
import { checkOptions, is } from '../common/options.js';
import { SEARCH_TOOLS } from '../log/deferred.js';
import { ALWAYS_WHOLE_BYTES } from '../log/size.js';
import { LIMITS } from '../programs/limits.js';
import { builtIn, OVERRIDES, type Overrides } from './support/built-in.js';
import { toSignature } from './support/signatures.js';

const inputSchema = z.object({
  code: z.string().max(50_000).regex(/\S/).describe('The body of an async JavaScript function.'),
});

export interface CodeModeOptions extends Pick<Overrides<typeof inputSchema>, 'name' | 'needsApproval'> {
  /** What a program can call: any tools, sub-agents, MCP servers and a workspace, but not Anthropic's server tools. */
  tools: readonly (Tool | ToolSource | RunnableTool)[];
}

const MANUAL = `Runs a program that calls the tools below. Use it for loops, for many calls at once, and to reduce large results: you get only what the program returns and what it logs with console.log.

- Write plain JavaScript, without types. Use await and return at the top level.
- await tools.NAME(input) gives the tool's whole result, as parsed JSON or as a string, and throws if the call fails or a person rejects it. Where a result's type is unknown, look at one before you rely on its shape.
- Calls in Promise.all or Promise.allSettled overlap where that is safe. The program goes on once all of them have ended.
- A program may run for days. It waits for approvals and survives restarts by itself.
- There are no imports, files, network, process, timers, fetch, URL or Intl. Dates are in UTC. No variable outlasts a program.
- Limits: ${LIMITS.calls} calls, ${LIMITS.computeMs / 1000} s of computing between calls, ${LIMITS.memoryBytes / 2 ** 20} MB of memory, ${LIMITS.inputBytes / 1000} KB for a call's input, and ${LIMITS.logBytes / 1e6} MB for all inputs and the first ${ALWAYS_WHOLE_BYTES / 1024} KB of all results.`;

/**
 * The tool `run_code`, with which the model writes a program that calls these tools. Each call in it is as durable and
 * as guarded as a direct one, and its result stays out of the model's context. To let the model call a tool directly
 * too, also list it in the agent's `tools`.
 */
export function codeMode(options: CodeModeOptions): Tool {
  const { name, needsApproval } = OVERRIDES;
  checkOptions('codeMode()', options, { tools: is.required(is.kind('an array', Array.isArray)), name, needsApproval });
  const { tools, ...overrides } = options;
  const program = defineProgram(tools);
  const tool = builtIn(overrides, {
    name: 'run_code',
    description: MANUAL,
    inputSchema,
    idempotent: true,
    // Its calls may depend on those around it.
    parallel: false,
    // What the program has read counts in its place.
    isPublic: true,
    run: ({ code }) => directive({ type: 'delegate', prompt: code }),
  });
  return withSignatures({ ...tool, subagent: program }, program.tools);
}

/** A program runs as a sub-agent that has no model. */
function defineProgram(tools: CodeModeOptions['tools']): Agent {
  try {
    const agent = defineAgent({ name: 'program', tools });
    if (tools.length === 0) throw new Error('tools is empty. List those that a program may call.');
    if (agent.serverTools.length > 0)
      throw new Error("a program cannot call a tool that runs at Anthropic. Put that in the agent's own tools.");
    if (agent.tools.some(({ subagent }) => subagent?.isProgram))
      throw new Error('a program cannot run another. List the inner tools in this one.');
    return { ...agent, isProgram: true };
  } catch (error) {
    throw new UsageError(`codeMode(): ${errorMessage(error).replace('Agent "program": ', '')}`, { cause: error });
  }
}

/** An MCP server's tools are known only when a run lists them, so that describes the tool again. */
export function withSignatures(tool: AgentTool, tools: Tool[]): AgentTool {
  const signatures = tools.filter(({ deferred }) => !deferred).map(toSignature);
  const more = signatures.length < tools.length ? [`// There are more. Find them with ${SEARCH_TOOLS} first.`] : [];
  const description = [MANUAL, '', 'declare const tools: {', ...signatures, ...more, '};'].join('\n');
  return { ...tool, definition: { ...tool.definition, description } as Tool['definition'] };
}
