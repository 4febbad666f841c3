import { type Context, Hono } from 'hono';
import { z } from 'zod';
import { hasLabels } from '../log/labels.js';
import { readBody, readQuery } from './body.js';
import { type Env, findRun, findSummary, nameOf, seesExperiments } from './caller.js';
import { checkDailyBudget } from './daily.js';
import { HttpError } from './errors.js';
import { streamEvents } from './event-stream.js';
import { promptSchema } from './prompt.js';
import { checkMayDecideOn } from './rights.js';
import type { Services } from './services.js';

const MAX_LIMIT = 500;

const callId = z.string();
const shown = z
  .object({ input: z.unknown().optional(), problem: z.string().optional(), messages: z.array(z.string()).optional() })
  .optional();
const whole = (least: number) => z.coerce.number().int().min(least).max(1e9);
const name = z.string().regex(/^\P{C}{1,200}$/u, 'Give up to 200 printable characters.');
const listQuery = z.object({
  status: z.enum(['running', 'waiting', 'completed', 'failed', 'cancelled']).optional(),
  kind: z.enum(['run', 'batch']).optional(),
  agent: name.optional(),
  batch: name.optional(),
  cursor: z.string().optional(),
  limit: whole(1).max(MAX_LIMIT).optional(),
});

const getId = (c: Context<Env>) => c.req.param('id') ?? '';

function toLabel(pair: string): [string, string] {
  const [, key, value] = /^([^=]+)=(.+)$/s.exec(pair) ?? [];
  if (key && value) return [key, value];
  throw new HttpError(400, 'InvalidInput', 'Give a label as KEY=VALUE.');
}

export function runRoutes({ client, agent, budget, followers, view }: Services): Hono<Env> {
  const run = (c: Context<Env>) => findRun(client, c.var.caller, getId(c));
  async function readDecision<T extends { callId: string }>(c: Context<Env>, schema: z.ZodType<T>) {
    const found = await run(c);
    const body = await readBody(c, schema);
    await checkMayDecideOn(client.temporal, c.var.caller, found.id, body.callId);
    return { found, body };
  }
  return new Hono<Env>()
    .post('/', async (c) => {
      const { prompt } = await readBody(c, z.strictObject({ prompt: promptSchema }));
      const { labels, context } = c.var.caller;
      await checkDailyBudget(client, agent, c.var.caller);
      return c.json({ id: (await client.start(agent, prompt, { labels, context, budget })).id });
    })
    .get('/', async (c) => {
      const filter = readQuery(c, listQuery);
      const wanted = (c.req.queries('label') ?? []).filter(Boolean).map(toLabel);
      const labels = { ...Object.fromEntries(wanted), ...c.var.caller.labels };
      const isPossible = wanted.every(([key, value]) => hasLabels(labels, { [key]: value }));
      const runs = isPossible
        ? await client.list({ ...filter, labels, experiments: seesExperiments(c.var.caller) })
        : [];
      return c.json({ runs: runs.map(view.summary) });
    })
    .get('/:id', async (c) => {
      const found = await run(c);
      return Response.json(view.report(await found.report(readQuery(c, z.object({ lastSteps: whole(0).optional() })))));
    })
    .get('/:id/events', async (c) => {
      const found = await findSummary(client, c.var.caller, getId(c));
      const { fromStep } = readQuery(c, z.object({ fromStep: whole(0).optional() }));
      // A stream that began and failed would be tried again for ever.
      if (found.unreadable) throw new Error(found.unreadable);
      return streamEvents(followers, found, { fromStep, lastId: c.req.header('last-event-id') });
    })
    .post('/:id/send', async (c) => {
      const { id, parent, labels, agent: name } = await findSummary(client, c.var.caller, getId(c));
      const body = await readBody(c, z.strictObject({ text: promptSchema, id: z.string().optional() }));
      // Once it has ended, a sub-agent would go on outside its parent's budget.
      if (parent) throw new HttpError(400, 'InvalidInput', 'This is a sub-agent. Send the message to its parent.');
      const its = typeof agent === 'object' && agent.name === name ? agent : name;
      await checkDailyBudget(client, its, { labels, context: c.var.caller.context });
      await client.get(id).send(body.text, { id: body.id, budget });
      return c.json({});
    })
    .post('/:id/approve', async (c) => {
      const { found, body } = await readDecision(c, z.strictObject({ callId, shown, input: z.unknown().optional() }));
      await found.approve(body.callId, { input: body.input, shown: body.shown, by: nameOf(c.var.caller) });
      return c.json({});
    })
    .post('/:id/reject', async (c) => {
      const { found, body } = await readDecision(c, z.strictObject({ callId, shown, reason: z.string().optional() }));
      await found.reject(body.callId, body.reason, { shown: body.shown, by: nameOf(c.var.caller) });
      return c.json({});
    })
    .post('/:id/answer', async (c) => {
      const { found, body } = await readDecision(
        c,
        z.strictObject({ callId, result: z.json(), isError: z.boolean().optional() }),
      );
      await found.answer(body.callId, body.result, { isError: body.isError, by: nameOf(c.var.caller) });
      return c.json({});
    })
    .post('/:id/cancel', async (c) => c.json({ status: await (await run(c)).cancel() }));
}
