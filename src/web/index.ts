import { createApi, type HandlerOptions } from './api.js';

export type { HandlerOptions };
export type { Authorize, Caller } from './caller.js';

/** Serves an agent's runs over HTTP, to callers who are kept apart by their labels. */
export function createHandler(options: HandlerOptions): (request: Request) => Promise<Response> {
  const api = createApi(options);
  return async (request) => api.fetch(request);
}
