import { type Client, WithStartWorkflowOperation } from '@temporalio/client';
import { explain } from '../common/errors.js';
import { TryAgain } from '../log/attempt.js';
import { RATE_WORKFLOW, type Reservation, RESERVE } from '../log/rate.js';
import type { ActivityAttempt } from './attempt.js';

const TIMEOUT_MS = 30_000;

interface Request {
  turns: number;
  /** The time of its first turn. */
  first: Promise<number>;
  isSent: boolean;
}

/** Reserves turns under tools' rate limits. Calls that come while a request is open share the next one. */
export class Turns {
  readonly #latest = new Map<string, Request>();

  async reserve(key: string, perSecond: number, { client, context }: ActivityAttempt): Promise<number> {
    const { taskQueue } = context.info;
    const [name, intervalMs] = [`${taskQueue} ${key} ${perSecond}`, 1000 / perSecond];
    const latest = this.#latest.get(name);
    const request = latest && !latest.isSent ? latest : { turns: 0, first: Promise.resolve(0), isSent: false };
    if (request !== latest) {
      const send = () => {
        request.isSent = true;
        return sendReservation(client, taskQueue, key, { turns: request.turns, intervalMs });
      };
      request.first = (latest?.first ?? request.first).then(send, send);
      this.#latest.set(name, request);
    }
    const place = request.turns++;
    try {
      return (await request.first) + place * intervalMs;
    } catch (error) {
      throw new TryAgain(`The rate limit of ${key} could not be asked: ${explain(error)}`, 500);
    }
  }
}

function sendReservation(client: Client, taskQueue: string, key: string, reservation: Reservation): Promise<number> {
  const startWorkflowOperation = new WithStartWorkflowOperation(RATE_WORKFLOW, {
    workflowId: `rate-limit/${taskQueue}/${key}`,
    workflowIdConflictPolicy: 'USE_EXISTING',
    staticSummary: `The rate limit of ${key}`,
    taskQueue,
  });
  return client.withDeadline(Date.now() + TIMEOUT_MS, () =>
    client.workflow.executeUpdateWithStart<() => Promise<void>, number, [Reservation]>(RESERVE, {
      args: [reservation],
      startWorkflowOperation,
    }),
  );
}
