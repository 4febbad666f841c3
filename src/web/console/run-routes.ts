import { type Context, Hono } from 'hono';
import { z } from 'zod';
import type { Holdup, Longhaul } from '../../client/index.js';
import { describeLeftOut } from '../../client/left-out.js';
import { toEntries } from '../../history/lineage.js';
import { RunReader } from '../../history/reader.js';
import { ownBudget, totalsOf } from '../../log/budget.js';
import type { ResultContent } from '../../log/content.js';
import { fold } from '../../log/fold.js';
import { activityType } from '../../log/protocol.js';
import type { Budget } from '../../log/spec.js';
import { readBody } from '../body.js';
import { type Env, findRun } from '../caller.js';
import { readLimits } from './limits.js';
import { readFate } from './requests.js';

export interface RunDetails {
  holdups: Holdup[];
  url?: string;
  spent: Budget;
  limit: Partial<Budget>;
  /** The step that is being written, and how many of the unanswered messages came in time for it. */
  writing?: { step: number; heard: number };
}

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

async function readStanding(reader: RunReader): Promise<Omit<RunDetails, 'holdups'>> {
  const snapshot = await reader.snapshot();
  const { current, description } = snapshot;
  const state = await reader.state(snapshot);
  const asking = description.pendingActivities?.find((each) => each.activityType?.name === activityType('askModel'));
  const scheduled = asking && current.scheduled(asking.activityId ?? '');
  const before = scheduled && fold(toEntries([...current.carried, ...current.log.slice(0, scheduled.position)]));
  const writing = before ? { step: before.step + 1, heard: before.inbox.length } : undefined;
  return { spent: totalsOf(state), limit: ownBudget(state), writing };
}

/** The messages that waited for that step, with their images, which a report only names. */
async function readMessages(reader: RunReader, step: number): Promise<ResultContent[]> {
  const entries = toEntries(await reader.log((await reader.snapshot()).current, step - 1));
  const end = entries.findIndex((entry) => entry.type === 'reply' && entry.step === step);
  return fold(end < 0 ? entries : entries.slice(0, end)).inbox;
}
