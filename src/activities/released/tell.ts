/** Signals from a job's pool to its runs. */
import { setTimeout as sleep } from 'node:timers/promises';
import type { Client } from '@temporalio/client';
import pLimit from 'p-limit';
import { describe } from '../../history/live.js';
import { listMessageBatches } from '../../history/released.js';
import { whileOpen } from '../../history/start.js';
import type { BatchedResult } from '../../log/pool.js';
import type { PoolTask, Submission } from './protocol.js';
import type { Signals } from '../../log/protocol.js';
import type { ActivityAttempt } from '../attempt.js';

export const RUNS_AT_ONCE = 8;
const PATIENCE = { looks: 100, pauseMs: 50 };

/** One limit for all message batches, since many may end together. */
const inTurn = pLimit(RUNS_AT_ONCE);

/**
 * False if the run has closed. It waits for a worker to take the signal up: thousands of runs that were woken at once
 * would swamp the server, and their batch's own tasks would wait behind them all.
 */
export function tell<Name extends 'submitted' | 'returned'>(
  client: Client,
  run: string,
  name: Name,
  value: Signals[Name],
): Promise<boolean> {
  return inTurn(async () => {
    const isOpen = await whileOpen(client.workflow.getHandle(run).signal(name, value));
    for (let looks = 0; isOpen && looks < PATIENCE.looks; looks++) {
      await sleep(PATIENCE.pauseMs);
      if (!(await describe(client, run).catch(() => undefined))?.pendingWorkflowTask) break;
    }
    return isOpen;
  });
}

export async function announceSubmission(
  { tickets, tracker, messageBatch }: PoolTask<'announceSubmission'>,
  { client }: ActivityAttempt,
): Promise<string[]> {
  const closed = await pLimit(RUNS_AT_ONCE).map(tickets, async ({ id, run }) =>
    (await tell(client, run, 'submitted', { id, tracker, messageBatch })) ? [] : [id],
  );
  return closed.flat();
}

export async function returnAll(client: Client, tickets: Submission['tickets'], result: BatchedResult): Promise<void> {
  await pLimit(RUNS_AT_ONCE).map(tickets, ({ id, run }) => tell(client, run, 'returned', { id, result }));
}

/** A job's runs take minutes to stop, and its message batches would be billed meanwhile. */
export async function cancelMessageBatches({ job }: PoolTask<'cancelMessageBatches'>, { client }: ActivityAttempt) {
  for await (const { execution, closeTime } of listMessageBatches(client, job)) {
    if (!closeTime) await whileOpen(client.workflow.getHandle(execution?.workflowId ?? '').signal('cancel'));
  }
}
