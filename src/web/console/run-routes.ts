import { type Context, Hono } from 'hono';
import { z } from 'zod';
import type { Longhaul } from '../../client/index.js';
import { describeLeftOut } from '../../client/left-out.js';
import { RunReader } from '../../history/reader.js';
import { readBody } from '../body.js';
import { type Env, findRun } from '../caller.js';
import { readMessages, readStanding, type RunDetails } from './details.js';
import { readLimits } from './limits.js';
import { readFate } from './requests.js';

const forkBody = z.strictObject({
  id: z.string().optional(),
  step: z.int().min(0),
  prompt: z.string().optional(),
  dry: z.boolean().optional(),
});

export function operatorRunRoutes(client: Longhaul): Hono<Env> {
  const run = (c: Context<Env>) => findRun(client, c.var.caller, c.req.param('id') ?? '');
  const reader = async (c: Context<Env>) => new RunReader(client.temporal, (await run(c)).id);
  return new Hono<Env>()
    .get('/:id/details', async (c) => {
      const found = await run(c);
      const [holdups, standing] = await Promise.all([
        found.holdups(),
        readStanding(new RunReader(client.temporal, found.id)),
      ]);
      return Response.json({ holdups, url: found.url, ...standing } satisfies RunDetails);
    })
    .get('/:id/request', async (c) => {
      const { callId = '', since } = c.req.query();
      return Response.json(await readFate(client.temporal, (await run(c)).id, callId, since));
    })
    .get('/:id/messages/:step{[0-9]+}', async (c) =>
      Response.json(await readMessages(await reader(c), Number(c.req.param('step')))),
    )
    .get('/:id/changes', async (c) => c.body(new Uint8Array(await (await run(c)).changes())))
    .get('/:id/changes/view', async (c) => {
      const patch = await (await run(c)).changes();
      return c.json({ patch: patch.toString(), notice: describeLeftOut(patch) });
    })
    .get('/:id/results/:call', async (c) => Response.json({ result: await (await run(c)).result(c.req.param('call')) }))
    .post('/:id/resume', async (c) => c.json({ resumed: await (await run(c)).resume({ budget: await readLimits(c) }) }))
    .post('/:id/fork', async (c) => c.json({ id: (await (await run(c)).fork(await readBody(c, forkBody))).id }));
}
