/** What an operator can do beyond an application's caller. */
import { Hono } from 'hono';
import { z } from 'zod';
import type { CostOptions, Inbox, Longhaul } from '../../client/index.js';
import { readQuery } from '../body.js';
import type { Env } from '../caller.js';
import { HttpError } from '../errors.js';
import { batchRoutes } from './batch-routes.js';
import { findListed, listPage, listSchedules } from './listing.js';
import { operatorRunRoutes } from './run-routes.js';

const text = z.string().optional();
const listQuery = z.object({
  status: z.enum(['running', 'waiting', 'completed', 'failed', 'cancelled']).optional(),
  kind: z.enum(['run', 'batch']).optional(),
  agent: text,
  batch: text,
  label: text,
  find: text,
  cursor: text,
});
const costQuery = z.object({ since: text, by: text, timeZone: text });

export function operatorRoutes(client: Longhaul, inbox: Inbox): Hono<Env> {
  return new Hono<Env>()
    .get('/inbox', async (c) => Response.json(await inbox.read({ batch: c.req.query('batch') || undefined })))
    .get('/schedules', async () => Response.json(await listSchedules(client)))
    .get('/cost', async (c) => Response.json(await client.cost(readQuery(c, costQuery) as CostOptions)))
    .get('/list', async (c) => {
      const { label, ...filter } = readQuery(c, listQuery);
      return Response.json(await listPage(client, { ...filter, labels: label ? readLabel(label) : undefined }));
    })
    .get('/find/:id', async (c) => {
      const found = await findListed(client, c.req.param('id'));
      if (found) return Response.json(found);
      throw new HttpError(404, 'NotFound', 'No run or batch has this id.');
    })
    .route('/runs', operatorRunRoutes(client))
    .route('/batches', batchRoutes(client));
}

function readLabel(pair: string): Record<string, string> {
  const [, name, value] = /^([^=]+)=(.+)$/s.exec(pair) ?? [];
  if (name && value) return { [name]: value };
  throw new HttpError(400, 'InvalidInput', 'Give a label as name=value.');
}
