import { Hono } from 'hono';
import type { Agent } from '../agent/agent.js';
import type { Longhaul } from '../client/index.js';
import type { Budget } from '../log/spec.js';
import { type Authorize, type Env, identify } from './caller.js';
import { chatRoutes } from './chat/routes.js';
import { noSuchRoute, toHttpError, toOperatorError, toResponse } from './errors.js';
import { Followers } from './followers.js';
import { failInOutage } from './outage.js';
import { redactedView, wholeView } from './redact.js';
import { runRoutes } from './runs.js';
import type { Services } from './services.js';

export interface ApiOptions {
  client: Longhaul;
  /** The agent that callers start, or its name. Default: the worker's first. */
  agent?: Agent | string;
  /** The path that the routes are under, such as `/api`. */
  basePath?: string;
  authorize: Authorize;
  /** For each run that a caller starts. Default: the agent's. */
  budget?: Partial<Budget>;
  /** The major version of the AI SDK in your chat page. Only 7 can take void text back. Default 6, which suits both. */
  aiSdk?: 6 | 7;
  /** Default 10 MB. */
  maxBodyBytes?: number;
}

export function createApi(options: ApiOptions, { isOperator = false } = {}): Hono<Env> {
  const { client, agent, basePath = '/', authorize, budget, maxBodyBytes = 10e6 } = options;
  const [view, explain] = isOperator ? [wholeView, toOperatorError] : [redactedView, toHttpError];
  const services: Services = { client, agent, budget, view, followers: new Followers(client, view) };
  return new Hono<Env>()
    .onError((error) => toResponse(explain(error)))
    .notFound(() => toResponse(noSuchRoute()))
    .basePath(basePath)
    .use(identify(authorize, maxBodyBytes), failInOutage(client.temporal))
    .route('/chat', chatRoutes({ ...services, aiSdk: options.aiSdk }))
    .route('/runs', runRoutes(services));
}
