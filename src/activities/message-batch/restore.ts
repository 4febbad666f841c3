import type { Client } from '@temporalio/client';
import pLimit from 'p-limit';
import { isTransient } from '../../history/live.js';
import { readSubmission, readTrackerMemo } from '../../history/message-batches.js';
import { RunReader } from '../../history/reader.js';
import type { Task } from '../../jobs/activities.js';
import type { Collected, Restored } from '../../jobs/message-batch.js';
import type { ActivityAttempt } from '../attempt.js';

/** Finds out, for a ledger that opens again, what became of its message batches and whose replies are still to be taken. */
export async function restoreMessageBatches(
  task: Task<'restoreMessageBatches'>,
  { client }: ActivityAttempt,
): Promise<Restored[]> {
  const restored: Restored[] = [];
  for (const tracked of task.tracked) {
    const submission = await readSubmission(client, tracked.tracker);
    if (!submission) continue;
    // A tracker sets its cost in its memo before it signals, so one without that will still tell the ledger.
    const hasEnded = (await readTrackerMemo(client, tracked.tracker))?.usd !== undefined;
    const collected = hasEnded ? ((await client.workflow.getHandle(tracked.tracker).result()) as Collected) : undefined;
    const requests = await pLimit(8).map(submission.requests, async (request) => {
      const run = await findAwaiting(client, request.run, request.id);
      return run ? [{ ...request, isAbandoned: run === 'stopped' && !task.resumes }] : [];
    });
    restored.push({ tracked, requests: requests.flat(), collected });
  }
  return restored;
}

/** Nothing if the run has taken the reply, or is gone. */
async function findAwaiting(client: Client, run: string, id: string): Promise<'open' | 'stopped' | undefined> {
  const reader = new RunReader(client, run);
  try {
    const snapshot = await reader.snapshot();
    if ((await reader.state(snapshot)).pooled?.id !== id) return undefined;
    return snapshot.ending ? 'stopped' : 'open';
  } catch (error) {
    if (isTransient(error)) throw error;
    return undefined;
  }
}
