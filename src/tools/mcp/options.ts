import { type RateLimit, TOOL_OPTIONS, type ToolOptions } from '../../agent/tool.js';
import { UsageError } from '../../common/errors.js';
import { checkOptions, is, type Shape } from '../../common/options.js';

export interface StdioServer {
  command: string;
  args?: string[];
  /** All that the server sees of the environment, besides `PATH`, `HOME` and the like. */
  env?: Record<string, string | undefined>;
  cwd?: string;
}

export interface HttpServer {
  url: string | URL;
  headers?: Record<string, string>;
}

interface Policy extends Pick<ToolOptions, 'timeout' | 'retry' | 'onInterrupt'> {
  /** Outsiders can write its results. A function picks out the tools for which that holds. Default `false`. */
  untrusted?: boolean | ((tool: string) => boolean | undefined);
  /** Its input goes to a place that the model chooses. A function picks out the tools. Default `false`. */
  outbound?: boolean | ((tool: string) => boolean | undefined);
  /** Its tools' definitions stay out of the context until the model finds them. A function picks out the tools. */
  deferred?: boolean | ((tool: string) => boolean | undefined);
  /** For all its tools, runs and workers together. */
  rateLimit?: RateLimit;
  /** The prefix of its tools' names. */
  name: string;
  /** The only tools to offer. All options use the server's own name for a tool. */
  tools?: string[];
  /** If this is or returns `undefined`, the tool's `readOnlyHint` or `idempotentHint` decides. */
  idempotent?: boolean | ((tool: string) => boolean | undefined);
  /** If this is or returns `undefined`, a tool needs approval unless it has `readOnlyHint`. */
  needsApproval?:
    boolean | ((tool: string, input: Record<string, unknown>) => boolean | undefined | Promise<boolean | undefined>);
}

export type McpServerOptions = Policy & (StdioServer | HttpServer);

export const isHttp = (server: StdioServer | HttpServer): server is HttpServer => 'url' in server && !!server.url;

const POLICY: Shape<Policy> = {
  name: is.required(is.string),
  tools: is.listOf(is.string),
  idempotent: is.either(is.boolean, is.function),
  needsApproval: is.either(is.boolean, is.function),
  untrusted: is.either(is.boolean, is.function),
  outbound: is.either(is.boolean, is.function),
  deferred: is.either(is.boolean, is.function),
  rateLimit: TOOL_OPTIONS.rateLimit,
  timeout: TOOL_OPTIONS.timeout,
  retry: TOOL_OPTIONS.retry,
  onInterrupt: TOOL_OPTIONS.onInterrupt,
};
const STDIO = { command: is.string, args: is.listOf(is.string), env: is.recordOf(is.string), cwd: is.string };
const HTTP = { url: is.url, headers: is.recordOf(is.string) };

export function checkServerOptions(options: McpServerOptions): void {
  const title = typeof options?.name === 'string' ? `MCP server ${JSON.stringify(options.name)}` : 'mcpServer()';
  checkOptions<Policy & Partial<StdioServer & HttpServer>>(title, options, { ...POLICY, ...STDIO, ...HTTP });
  const problem = problemWith(options);
  if (problem) throw new UsageError(`${title}: ${problem}.`);
}

// No message repeats a URL or a header, because either may hold a key.
function problemWith(options: McpServerOptions): string | undefined {
  if (!/^[\w-]{1,40}$/.test(options.name)) return 'a name is 1 to 40 letters, digits, "_" or "-"';
  if (isHttp(options) === ('command' in options && !!options.command)) return 'it needs either a command or a url';
  const others = Object.keys(isHttp(options) ? STDIO : HTTP);
  const [misplaced] = Object.entries(options).find(([name, value]) => value && others.includes(name)) ?? [];
  if (misplaced) return `${misplaced} is for a server with a ${isHttp(options) ? 'command' : 'url'}`;
  if (!isHttp(options)) return undefined;
  const url = URL.parse(String(options.url));
  if (!url || !/^https?:$/.test(url.protocol)) return 'its url must start with http:// or https://';
  if (url.username || url.password) return 'its url cannot hold a password. Send an Authorization header instead';
  const bad = Object.entries(options.headers ?? {}).find(([, value]) => !/^[ -~]*$/.test(value?.trim() ?? '\0'));
  return bad && `the header ${JSON.stringify(bad[0])} must be one line of ASCII text`;
}
