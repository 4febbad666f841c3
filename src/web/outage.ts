import { setTimeout as sleep } from 'node:timers/promises';
import type { Client } from '@temporalio/client';
import type { MiddlewareHandler } from 'hono';
import { isAnswering } from '../client/service/trouble.js';
import { unavailable } from './errors.js';

const CHECK_EVERY_MS = 1000;
/** An embedded server that was killed is back within this time. */
const ANSWER_MS = 4000;

/** The client waits out an outage, but a request must be answered. A request that is only slow is left alone. */
export async function unlessOutage<T>(temporal: Client, work: () => Promise<T>, { isAction = false }): Promise<T> {
  // An action that had been begun would be retried, and take effect after its caller was told otherwise.
  if (isAction && !(await isAnswering(temporal, ANSWER_MS))) throw unavailable();
  const answered = new AbortController();
  const watch = async () => {
    do await sleep(CHECK_EVERY_MS, undefined, { signal: answered.signal });
    while (await isAnswering(temporal, ANSWER_MS));
    throw unavailable();
  };
  return Promise.race([watch(), work()]).finally(() => answered.abort());
}

export const failInOutage =
  (temporal: Client): MiddlewareHandler =>
  (c, next) =>
    unlessOutage(temporal, next, { isAction: c.req.method === 'POST' });
