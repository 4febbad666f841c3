import { Hono } from 'hono';
import { bodyLimit } from 'hono/body-limit';
import type { Agent } from '../agent/agent.js';
import type { Longhaul } from '../client/index.js';
import { UsageError } from '../common/errors.js';
import type { Budget } from '../log/spec.js';
import { type Authorize, type Env, identify } from './caller.js';
import { HttpError, toErrorResponse } from './errors.js';
import { Followers } from './followers.js';
import { runRoutes } from './runs.js';
import type { Services } from './services.js';

export interface HandlerOptions {
  client: Longhaul;
  /** The agent that callers start, or its name. Default: the worker's first. */
  agent?: Agent | string;
  /** The path that the routes are under, such as `/api`. */
  basePath?: string;
  authorize: Authorize;
  /** For each run that a caller starts. Default: the agent's. */
  budget?: Partial<Budget>;
  /** Default 10 MB. */
  maxBodyBytes?: number;
}

export function createApi(options: HandlerOptions): Hono<Env> {
  const { client, agent, basePath = '/', authorize, budget, maxBodyBytes: maxSize = 10e6 } = options ?? {};
  if (!client) throw new UsageError('createHandler() needs a client. Give it the one from connect().');
  if (typeof authorize !== 'function') {
    throw new UsageError(
      'createHandler() needs authorize, which gives a caller its labels, or undefined to refuse it.',
    );
  }
  const services: Services = { client, agent, budget, followers: new Followers(client) };
  const tooLarge = () => Promise.reject(new HttpError(413, 'TooLarge', `A body may have ${maxSize} bytes. Send less.`));
  return new Hono<Env>()
    .onError(toErrorResponse)
    .notFound(() => toErrorResponse(new HttpError(404, 'NotFound', 'There is no such route.')))
    .basePath(basePath)
    .use(identify(authorize), bodyLimit({ maxSize, onError: tooLarge }))
    .route('/runs', runRoutes(services));
}
