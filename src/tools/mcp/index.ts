import type { Tool, ToolSource } from '../../agent/tool.js';
import type { Connection } from './connection.js';
import { checkServerOptions, type McpServerOptions } from './options.js';
import { adaptTools } from './tools.js';

export type { McpServerOptions };

/** The tools of an MCP server, as `<name>__<tool>`. Nothing is loaded or started until a run needs them. */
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
