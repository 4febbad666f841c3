import type { Hono } from 'hono';
import { BUDGET } from '../agent/budget.js';
import { AGENT_OR_NAME } from '../agent/reference.js';
import type { Longhaul } from '../client/index.js';
import { UsageError } from '../common/errors.js';
import { checkOptions, is, type Shape } from '../common/options.js';
import { type ApiOptions, createApi } from './api.js';
import type { Env } from './caller.js';
import { toResponse, unavailable } from './errors.js';
import { SECRET } from './link/token.js';
import type { McpApiOptions } from './mcp/api.js';

export type { Authorize, Caller } from './caller.js';
export { approvalLink, type LinkOptions } from './link/token.js';

export interface HandlerOptions extends Omit<ApiOptions, 'client'> {
  /** A function, such as `connect`, is called at the first request, and again if it has failed. */
  client: Longhaul | (() => Promise<Longhaul>);
}

export interface McpHandlerOptions extends Omit<McpApiOptions, 'client'>, Pick<HandlerOptions, 'client'> {}

type Handler = (request: Request) => Promise<Response>;

const OPTIONS: Shape<HandlerOptions> = {
  client: is.required({
    ...is.either(is.function, is.having('temporal', 'a client')),
    expected: 'connect, or the client that it gives',
  }),
  authorize: is.required({
    ...is.function,
    expected: 'a function that gives a caller its labels, or undefined to refuse it',
  }),
  agent: AGENT_OR_NAME,
  basePath: is.string,
  budget: BUDGET,
  aiSdk: is.oneOf(6, 7),
  maxBodyBytes: is.limit,
  linkSecret: SECRET,
};

const MCP_OPTIONS: Shape<McpHandlerOptions> = {
  client: OPTIONS.client,
  authorize: OPTIONS.authorize,
  agents: is.required(is.listOf(AGENT_OR_NAME)),
  budget: BUDGET,
  wait: is.duration,
  maxBodyBytes: is.limit,
};

/** Serves an agent's runs over HTTP, to callers who are kept apart by their labels. */
export function createHandler(options: HandlerOptions): Handler {
  checkOptions('createHandler()', options, OPTIONS);
  return toHandler(options, async (client) => createApi({ ...options, client }));
}

/** Serves agents as the tools of an MCP server, at whatever path it is mounted on. It keeps callers apart likewise. */
export function createMcpHandler(options: McpHandlerOptions): Handler {
  checkOptions('createMcpHandler()', options, MCP_OPTIONS);
  const names = options.agents.map((agent) => (typeof agent === 'string' ? agent : agent.name));
  if (names.length === 0 || new Set(names).size < names.length) {
    throw new UsageError('createMcpHandler(): agents must have at least one agent, and none twice.');
  }
  // Only those who serve MCP pay for loading its library.
  return toHandler(options, async (client) => (await import('./mcp/api.js')).createMcpApi({ ...options, client }));
}

function toHandler(
  { client }: Pick<HandlerOptions, 'client'>,
  create: (client: Longhaul) => Promise<Hono<Env>>,
): Handler {
  const open = async () => create(typeof client === 'function' ? await client() : client);
  let opening: ReturnType<typeof open> | undefined;

  function refuse(error: unknown): Response {
    opening = undefined;
    console.error(error);
    return toResponse(unavailable());
  }

  return async (request) => {
    const response = await (opening ??= open()).then((api) => api.fetch(request), refuse);
    // A refusal may leave the body unread, which would break the next request on its connection.
    if (request.body && !response.ok) response.headers.set('connection', 'close');
    return response;
  };
}
