import { type Context, Hono } from 'hono';
import { z } from 'zod';
import { type Env, findRun, readBody } from './caller.js';
import type { Services } from './services.js';

const callId = z.string();

export function runRoutes({ client, agent, budget }: Services): Hono<Env> {
  const run = (c: Context<Env>) => findRun(client, c.var.caller, c.req.param('id') ?? '');
  return new Hono<Env>()
    .post('/', async (c) => {
      const { prompt } = await readBody(c, z.object({ prompt: z.string() }));
      const { labels, context } = c.var.caller;
      return c.json({ id: (await client.start(agent, prompt, { labels, context, budget })).id });
    })
    .get('/', async (c) => c.json({ runs: await client.list({ labels: c.var.caller.labels }) }))
    .get('/:id', async (c) => Response.json(await (await run(c)).report()))
    .post('/:id/approve', async (c) => {
      const found = await run(c);
      const body = await readBody(c, z.object({ callId, input: z.unknown().optional() }));
      await found.approve(body.callId, { input: body.input, by: c.var.caller.name });
      return c.json({});
    });
}
