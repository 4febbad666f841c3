import { setMaxListeners } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Client } from '@temporalio/client';
import type { MiddlewareHandler } from 'hono';
import { isAnswering } from '../client/service/trouble.js';
import { unavailable } from './errors.js';

const CHECK_EVERY_MS = 1000;
/** An embedded server that was killed is back within this time. */
const ANSWER_MS = 3000;

/** The client waits out an outage, but a request must be answered. A request that is only slow is left alone. */
export const failInOutage =
  (temporal: Client): MiddlewareHandler =>
  async (_, next) => {
    const [calls, answered] = [new AbortController(), new AbortController()];
    setMaxListeners(0, calls.signal);
    const watch = async () => {
      do await sleep(CHECK_EVERY_MS, undefined, { signal: answered.signal });
      while (await isAnswering(temporal, ANSWER_MS));
      // A call that was still being retried would take effect long after its caller was told otherwise.
      if (!answered.signal.aborted) calls.abort();
      throw unavailable();
    };
    await Promise.race([watch(), temporal.withAbortSignal(calls.signal, next)]).finally(() => answered.abort());
  };
