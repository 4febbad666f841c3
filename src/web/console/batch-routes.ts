import { type Context, Hono } from 'hono';
import { z } from 'zod';
import type { Longhaul } from '../../client/index.js';
import { readBatch } from '../../history/batch/stored.js';
import { readBody } from '../body.js';
import type { Env } from '../caller.js';
import { HttpError } from '../errors.js';
import { toBody } from '../streams.js';
import { addMessages } from './failures.js';
import { readLimits } from './limits.js';
import { describeAll } from './listing.js';

const XLSX = 'application/vnd.openxmlformats-officedocument.spreadsheetml.sheet';
/** A batch does not know its forks, so they are looked for among this many of the latest batches. */
const MAX_BATCHES = 200;

const forkBody = z.strictObject({ id: z.string().optional(), first: z.int().positive().optional() });

export function batchRoutes(client: Longhaul): Hono<Env> {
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
    .get('/:id', async (c) => {
      const [progress, details] = await Promise.all([batch(c).progress(), batch(c).details()]);
      return Response.json({ ...progress, ...details, url: batch(c).url });
    })
    .get('/:id/triage', async (c) => Response.json(await addMessages(client.temporal, await batch(c).triage())))
    .get('/:id/results', (c) => download(c, 'application/jsonl', toLines(batch(c).results({ times: true }))))
    .get('/:id/csv', (c) => download(c, 'text/csv', batch(c).csv()))
    .get('/:id/xlsx', (c) => download(c, XLSX, batch(c).xlsx()))
    .get('/:id/diff/:other', async (c) => Response.json(await batch(c).diff(c.req.param('other'))))
    .get('/:id/forks', async (c) => {
      const batches = await describeAll(client.temporal, await client.list({ kind: 'batch', limit: MAX_BATCHES }));
      return Response.json(batches.filter(({ forkOf }) => forkOf?.id === batch(c).id));
    })
    .post('/:id/cancel', async (c) => c.json({ status: await batch(c).cancel() }))
    .post('/:id/resume', async (c) => {
      await batch(c).resume({ budget: await readLimits(c) });
      return c.json({});
    })
    .post('/:id/fork', async (c) =>
      c.json({ id: (await batch(c).fork({ ...(await readBody(c, forkBody)), dry: true })).id }),
    )
    .post('/:id/fork-rest', async (c) => {
      const { id } = batch(c);
      const { fork } = (await readBatch(client.temporal, id))?.input ?? {};
      if (!fork) throw new HttpError(400, 'InvalidInput', 'This batch is no fork.');
      const { of, ...options } = fork;
      await client.getBatch(of).fork({ ...options, id, budget: await readLimits(c) });
      return c.json({});
    });
}

async function* toLines(values: AsyncIterable<unknown>): AsyncGenerator<string> {
  for await (const value of values) yield `${JSON.stringify(value)}\n`;
}
