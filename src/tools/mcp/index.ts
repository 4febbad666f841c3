import type { Tool, ToolSource } from '../../agent/tool.js';
import type { Connection } from './connection.js';
import { checkServerOptions, type McpServerOptions } from './options.js';
import { adaptTools } from './tools.js';

export type { McpServerOptions };

/**
 * The tools of an MCP server, as `<name>__<tool>`. Nothing is loaded or started until a run needs them.
 *
 * - A server over stdio sees `env`, and of the worker's variables only `HOME`, `LOGNAME`, `PATH`, `SHELL`, `TERM` and
 *   `USER`. It ends with the worker, as does the rest of its process group.
 * - A run lists the tools once. Names and schemas that the API would refuse are repaired, and the server still gets its
 *   own. A tool whose input is no object, or that runs only as an MCP task, is left out.
 * - Text, images and PDFs reach the model as they are. Other binary data becomes a note of its type and size.
 * - A call that never reached the server is tried again. One that was lost on the way back is treated as after a crash.
 */
export function mcpServer(options: McpServerOptions): ToolSource {
  checkServerOptions(options);
  let connection: Promise<Connection> | undefined;
  let listing: ReturnType<ToolSource['list']> | undefined;
  let known = new Map<string, Tool>();

  async function listTools() {
    const server = await (connection ??= import('./connection.js').then(({ Connection }) => new Connection(options)));
    const listed = adaptTools(await server.listTools(), options, server);
    known = new Map(listed.tools.map((tool) => [tool.name, tool]));
    return listed;
  }

  const list = () => (listing ??= listTools().finally(() => (listing = undefined)));

  return {
    kind: 'source',
    name: options.name,
    list,
    async find(name) {
      if (!name.startsWith(`${options.name}__`)) return undefined;
      // The run may have got its list from another worker, and later than this one did.
      if (!known.has(name)) await list();
      return known.get(name);
    },
    close: async () => (await connection)?.close(),
  };
}
