/** Signals from a job's pool to its runs. */
import { type Client, WorkflowNotFoundError } from '@temporalio/client';
import pLimit from 'p-limit';
import type { BatchedResult, PoolTask, Submission } from '../../log/pool.js';
import type { Signals } from '../../log/protocol.js';
import type { ActivityAttempt } from '../attempt.js';

export const RUNS_AT_ONCE = 8;

/** False if the run has closed. */
export async function tell<Name extends 'submitted' | 'returned'>(
  client: Client,
  run: string,
  name: Name,
  value: Signals[Name],
): Promise<boolean> {
  try {
    await client.workflow.getHandle(run).signal(name, value);
    return true;
  } catch (error) {
    if (error instanceof WorkflowNotFoundError) return false;
    throw error;
  }
}

export async function announceSubmission(
  { tickets, follower, messageBatch }: PoolTask<'announceSubmission'>,
  { client }: ActivityAttempt,
): Promise<string[]> {
  const closed = await pLimit(RUNS_AT_ONCE).map(tickets, async ({ id, run }) =>
    (await tell(client, run, 'submitted', { id, follower, messageBatch })) ? [] : [id],
  );
  return closed.flat();
}

export async function returnAll(client: Client, tickets: Submission['tickets'], result: BatchedResult): Promise<void> {
  await pLimit(RUNS_AT_ONCE).map(tickets, ({ id, run }) => tell(client, run, 'returned', { id, result }));
}
