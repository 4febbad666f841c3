/** What an operator can do beyond an application's caller. */
import { type Context, Hono } from 'hono';
import { z } from 'zod';
import type { Inbox, Longhaul } from '../../client/index.js';
import { describeLeftOut } from '../../client/left-out.js';
import { readBody } from '../body.js';
import { type Env, findRun } from '../caller.js';
import { HttpError } from '../errors.js';
import { toBody } from '../streams.js';

const XLSX = 'application/vnd.openxmlformats-officedocument.spreadsheetml.sheet';

const usd = z.number().positive().optional();
const count = z.int().positive().optional();
const forkBody = z.strictObject({ step: z.int().min(0), prompt: z.string().optional(), dry: z.boolean().optional() });

const toBudget = (limits: { usd?: number; steps?: number }) => (Object.keys(limits).length > 0 ? limits : undefined);

export function operatorRoutes(client: Longhaul, inbox: Inbox): Hono<Env> {
  const run = (c: Context<Env>) => findRun(client, c.var.caller, c.req.param('id') ?? '');
  const batch = (c: Context<Env>) => client.getBatch(c.req.param('id') ?? '');

  /** A missing batch gets its status before the body begins. */
  async function download(c: Context<Env>, type: string, pieces: AsyncIterable<string | Buffer>): Promise<Response> {
    await batch(c).progress();
    return c.body(
      toBody(() => pieces),
      { headers: { 'content-type': type === XLSX ? type : `${type}; charset=utf-8` } },
    );
  }

  return new Hono<Env>()
    .get('/inbox', async (c) => Response.json(await inbox.read({ batch: c.req.query('batch') || undefined })))
    .get('/schedules', async () => Response.json({ schedules: await client.listSchedules() }))
    .get('/find/:id', async (c) => {
      const found = await client.find(c.req.param('id'));
      if (found) return c.json(found);
      throw new HttpError(404, 'NotFound', 'No run or batch has this id.');
    })
    .get('/runs/:id/details', async (c) => {
      const found = await run(c);
      return c.json({ holdups: await found.holdups(), url: found.url });
    })
    .get('/runs/:id/changes', async (c) => c.body(new Uint8Array(await (await run(c)).changes())))
    .get('/runs/:id/changes/view', async (c) => {
      const patch = await (await run(c)).changes();
      return c.json({ patch: patch.toString(), notice: describeLeftOut(patch) });
    })
    .get('/runs/:id/results/:call', async (c) =>
      Response.json({ result: await (await run(c)).result(c.req.param('call')) }),
    )
    .post('/runs/:id/resume', async (c) => {
      const budget = toBudget(await readBody(c, z.strictObject({ usd, steps: count })));
      return c.json({ resumed: await (await run(c)).resume({ budget }) });
    })
    .post('/runs/:id/fork', async (c) => c.json({ id: (await (await run(c)).fork(await readBody(c, forkBody))).id }))
    .get('/batches/:id', async (c) => {
      const [progress, details] = await Promise.all([batch(c).progress(), batch(c).details()]);
      return Response.json({ ...progress, ...details, url: batch(c).url });
    })
    .get('/batches/:id/triage', async (c) => Response.json(await batch(c).triage()))
    .get('/batches/:id/results', (c) => download(c, 'application/jsonl', toLines(batch(c).results({ times: true }))))
    .get('/batches/:id/csv', (c) => download(c, 'text/csv', batch(c).csv()))
    .get('/batches/:id/xlsx', (c) => download(c, XLSX, batch(c).xlsx()))
    .get('/batches/:id/diff/:other', async (c) => Response.json(await batch(c).diff(c.req.param('other'))))
    .post('/batches/:id/cancel', async (c) => c.json({ status: await batch(c).cancel() }))
    .post('/batches/:id/resume', async (c) => {
      await batch(c).resume({ budget: toBudget(await readBody(c, z.strictObject({ usd }))) });
      return c.json({});
    })
    .post('/batches/:id/fork', async (c) => {
      const { first } = await readBody(c, z.strictObject({ first: count }));
      return c.json({ id: (await batch(c).fork({ first, dry: true })).id });
    });
}

async function* toLines(values: AsyncIterable<unknown>): AsyncGenerator<string> {
  for await (const value of values) yield `${JSON.stringify(value)}\n`;
}
