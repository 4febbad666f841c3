/** A run's side of its job's pool. */
import { sleep } from '@temporalio/workflow';
import { backOff } from '../../common/backoff.js';
import { iso } from '../../common/text.js';
import { type PooledRequest, poolOf } from '../../log/pool.js';
import { getSpec } from '../../log/state.js';
import type { Run } from '../run.js';
import { schedule, signal } from '../schedule.js';
import { wait } from '../wait.js';
import type { PoolRequest } from './groups.js';

const LATE_MS = 10_000;
const CATCH_UP_MS = 120_000;

/** Waits until the request's message batch has ended, or it is time to go live. */
export async function awaitReply(run: Run, pooled: PooledRequest): Promise<void> {
  const isOver = () => !!pooled.returned;
  const label = `Step ${run.state.step + 1}: waits for a message batch`;
  const details = `Waiting for a message batch, until ${iso(pooled.until)} at most`;
  const waitUntil = (until: number) => wait(run, { label, details, isOver, timer: { until, onTime: async () => {} } });
  if (isOver() || !(await handIn(run, pooled))) return;
  try {
    await waitUntil(pooled.giveUpAt);
    // If no worker was there, or the run was stopped, the reply is probably paid for and on its way.
    if (!isOver() && Date.now() > pooled.giveUpAt + LATE_MS) await waitUntil(Date.now() + CATCH_UP_MS);
  } finally {
    if (pooled.tracker && !isOver()) await signal(pooled.tracker, 'leave', [pooled.id]);
  }
}

/** False if no reply is to come: the request has left before and nobody has one, or its time is up. */
async function handIn({ id: run, state }: Run, { id, job, until, bytes, tracker }: PooledRequest): Promise<boolean> {
  if (tracker) return signal(tracker, 'join', [id]);
  const { name: agent, model, prices, params } = getSpec(state);
  const kind = { agent, model, prices, betas: params.betas as string[] | undefined };
  const request: PoolRequest = { kind, ticket: { id, run, until, bytes } };
  for (let failures = 0; !(await signal(poolOf(job), 'request', request)); failures++) {
    if (Date.now() > until) return false;
    // A pool that is open refuses a signal only while it has too many.
    if (failures > 0) await sleep(backOff(failures, { firstMs: 1000, maxMs: 60_000 }));
    await schedule('openPool', { job }, 'Open the pool');
  }
  return true;
}
