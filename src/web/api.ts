import { type Context, Hono } from 'hono';
import type { Agent } from '../agent/agent.js';
import type { Longhaul } from '../client/index.js';
import type { Budget } from '../log/spec.js';
import { type Authorize, type Env, identify } from './caller.js';
import { chatRoutes } from './chat/routes.js';
import { noSuchRoute, toHttpError, toOperatorError, toResponse } from './errors.js';
import { Followers } from './followers.js';
import { linkRoutes } from './link/routes.js';
import { LINK_PATH } from './link/token.js';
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
  /** Says who makes a request, or gives `undefined` for a 401. It may read the body. A throw is a 500. */
  authorize: Authorize;
  /** For each run that a caller starts. Default: the agent's. */
  budget?: Partial<Budget>;
  /** The major version of the AI SDK in your chat page. Only 7 can take void text back. Default 6, which suits both. */
  aiSdk?: 6 | 7;
  /** For a body, or in a chat for the new message. Default 10 MB. */
  maxBodyBytes?: number;
  /** Makes the links of `approvalLink()` work. Whoever has it can decide any request. */
  linkSecret?: string;
}

export const MAX_BODY_BYTES = 10e6;
/** A chat page posts all of its messages each time, so its body may be so many times larger. */
const CHAT_FACTOR = 50;

export function createApi(options: ApiOptions, { isOperator = false } = {}): Hono<Env> {
  const { client, agent, basePath = '/', authorize, budget, maxBodyBytes = MAX_BODY_BYTES } = options;
  const [view, explain] = isOperator ? [wholeView, toOperatorError] : [redactedView, toHttpError];
  const services: Services = { client, agent, budget, view, followers: new Followers(client, view) };
  const maxBytes = ({ req }: Context) => maxBodyBytes * (req.path.endsWith('/chat') ? CHAT_FACTOR : 1);
  return new Hono<Env>()
    .onError((error) => toResponse(explain(error)))
    .notFound(() => toResponse(noSuchRoute()))
    .basePath(basePath)
    .route(LINK_PATH, linkRoutes(client, options.linkSecret))
    .use(identify(authorize, maxBytes), failInOutage(client.temporal))
    .route('/chat', chatRoutes({ ...services, aiSdk: options.aiSdk }, maxBodyBytes))
    .route('/runs', runRoutes(services));
}
