import { createMcpHandler } from '@modelcontextprotocol/server';
import { Hono } from 'hono';
import { z } from 'zod';
import type { Duration } from '@temporalio/common/time';
import type { Agent } from '../../agent/agent.js';
import { readDuration } from '../../common/time.js';
import { type ApiOptions, MAX_BODY_BYTES } from '../api.js';
import { readBody } from '../body.js';
import { type Env, identify } from '../caller.js';
import { toHttpError, toResponse } from '../errors.js';
import { createServer } from './server.js';

export interface McpApiOptions extends Pick<ApiOptions, 'client' | 'authorize' | 'budget' | 'maxBodyBytes'> {
  /** Each becomes a tool. An agent brings its `description` for the calling model, which a name cannot. */
  agents: readonly (Agent | string)[];
  /** How long a call without a task waits for the answer, before it gives the run's id. Default 10 seconds. */
  wait?: Duration;
}

export function createMcpApi(options: McpApiOptions): Hono<Env> {
  const { client, authorize, budget, wait, maxBodyBytes = MAX_BODY_BYTES } = options;
  const agents = options.agents.map((agent) =>
    typeof agent === 'string'
      ? { name: agent }
      : { name: agent.name, description: agent.description, definition: agent },
  );
  const host = {
    agents,
    budget,
    waitMs: wait === undefined ? undefined : readDuration(wait),
    connect: async () => client,
  };
  return new Hono<Env>()
    .onError((error) => toResponse(toHttpError(error)))
    .use(identify(authorize, () => maxBodyBytes))
    .all('*', async (c) => {
      const parsedBody = c.req.method === 'POST' ? await readBody(c, z.unknown()) : undefined;
      // Nothing outlives a request, so no caller can reach a server that was made for another.
      return createMcpHandler(() => createServer({ ...host, caller: c.var.caller })).fetch(c.req.raw, { parsedBody });
    });
}
