import { z } from 'zod';
import { defineTool, type Tool } from '../../agent/tool.js';
import { errorMessage } from '../../common/errors.js';
import type { Connection } from './connection.js';
import { repairInputSchema } from './input-schema.js';
import { acceptableNames } from './names.js';
import type { McpServerOptions } from './options.js';
import { fromMcpResult } from './results.js';

const hint = z.boolean().catch(false);

const listedTool = z.object({
  name: z.string(),
  title: z.string().catch(''),
  description: z.string().catch(''),
  inputSchema: z.unknown().optional(),
  outputSchema: z.record(z.string(), z.unknown()).optional().catch(undefined),
  annotations: z.object({ readOnlyHint: hint, idempotentHint: hint }).optional().catch(undefined),
  execution: z.object({ taskSupport: z.string() }).optional().catch(undefined),
});

type ListedTool = z.infer<typeof listedTool>;

/** Turns a server's list into our tools. A tool that cannot be offered is left out with a notice. */
export function adaptTools(entries: unknown[], options: McpServerOptions, server: Connection) {
  const listed = entries.flatMap((entry) => listedTool.safeParse(entry).data ?? []);
  const originals = listed.map(({ name }) => name);
  const tools = new Map<string, Tool>();
  const problems = (options.tools ?? []).filter((name) => !originals.includes(name)).map(noSuchTool);
  if (listed.length < entries.length) problems.push('a tool with no name was left out');

  const names = acceptableNames(originals, /[^\w-]/gu, `${options.name}__`);
  for (const tool of listed.filter(({ name }) => options.tools?.includes(name) ?? true)) {
    const name = names.get(tool.name) ?? tool.name;
    try {
      if (tools.has(name)) throw new Error('an earlier tool has its name');
      tools.set(name, adapt(tool, name, options, server));
    } catch (error) {
      problems.push(`the tool ${JSON.stringify(tool.name)} was left out: ${errorMessage(error)}`);
    }
  }
  return { tools: [...tools.values()], notices: problems.map((problem) => `MCP server "${options.name}": ${problem}`) };
}

const noSuchTool = (name: string) => `it has no tool ${JSON.stringify(name)}, which the option "tools" names`;

function adapt(tool: ListedTool, name: string, options: McpServerOptions, server: Connection): Tool {
  if (tool.execution?.taskSupport === 'required') throw new Error('it runs only as an MCP task');
  const { needsApproval, timeout, retry, onInterrupt, rateLimit } = options;
  const read = (option: McpServerOptions['idempotent']) => (typeof option === 'function' ? option(tool.name) : option);
  const { readOnlyHint = false, idempotentHint = false } = tool.annotations ?? {};
  const { schema, restore } = repairInputSchema(tool.inputSchema);
  const given = read(options.idempotent);
  const idempotent = given ?? (readOnlyHint || idempotentHint);
  const adapted = defineTool({
    name,
    description: (tool.description || tool.title || tool.name).toWellFormed(),
    inputSchema: schema,
    // A write may be repeated at once, but in a fork it would undo whatever has changed since.
    idempotent: given ?? (readOnlyHint || (idempotentHint && 'byKey')),
    // Writes depend on their order even when each can be repeated: make a folder, then a file in it.
    parallel: idempotent && readOnlyHint,
    needsApproval: async (input) =>
      (typeof needsApproval === 'function' ? await needsApproval(tool.name, restore(input)) : needsApproval) ??
      !readOnlyHint,
    untrusted: read(options.untrusted),
    outbound: read(options.outbound),
    deferred: read(options.deferred),
    timeout,
    retry,
    onInterrupt,
    async run(input, context) {
      const result = await server.callTool(tool, restore(input), idempotent, context);
      return (context.inProgram && !result.isError && result.structuredContent) || fromMcpResult(result);
    },
  });
  return {
    ...adapted,
    outputSchema: tool.outputSchema,
    rateLimit: rateLimit && { ...rateLimit, key: `${options.name}__*` },
  };
}
