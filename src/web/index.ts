import type { Longhaul } from '../client/index.js';
import { UsageError } from '../common/errors.js';
import { type ApiOptions, createApi } from './api.js';
import { toResponse, unavailable } from './errors.js';

export type { Authorize, Caller } from './caller.js';

export interface HandlerOptions extends Omit<ApiOptions, 'client'> {
  /** A function, such as `connect`, is called at the first request, and again if it has failed. */
  client: Longhaul | (() => Promise<Longhaul>);
}

/** Serves an agent's runs over HTTP, to callers who are kept apart by their labels. */
export function createHandler(options: HandlerOptions): (request: Request) => Promise<Response> {
  const { client, authorize } = options ?? {};
  if (!client) throw new UsageError('createHandler() needs a client. Give it connect, or the one from connect().');
  if (typeof authorize !== 'function') {
    throw new UsageError(
      'createHandler() needs authorize, which gives a caller its labels, or undefined to refuse it.',
    );
  }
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
