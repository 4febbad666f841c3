import { BUDGET } from '../agent/budget.js';
import { AGENT_OR_NAME } from '../agent/reference.js';
import type { Longhaul } from '../client/index.js';
import { checkOptions, is, type Shape } from '../common/options.js';
import { type ApiOptions, createApi } from './api.js';
import { toResponse, unavailable } from './errors.js';
import { SECRET } from './link/token.js';

export type { Authorize, Caller } from './caller.js';
export { approvalLink, type LinkOptions } from './link/token.js';

export interface HandlerOptions extends Omit<ApiOptions, 'client'> {
  /** A function, such as `connect`, is called at the first request, and again if it has failed. */
  client: Longhaul | (() => Promise<Longhaul>);
}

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

/** Serves an agent's runs over HTTP, to callers who are kept apart by their labels. */
export function createHandler(options: HandlerOptions): (request: Request) => Promise<Response> {
  checkOptions('createHandler()', options, OPTIONS);
  const { client } = options;
  const open = async () => createApi({ ...options, client: typeof client === 'function' ? await client() : client });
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
