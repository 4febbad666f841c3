import pLimit from 'p-limit';
import { findAwaiting, readCollected, readSubmission } from '../../history/message-batches.js';
import type { Task } from '../../jobs/activities.js';
import type { Restored } from '../../jobs/message-batch.js';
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
    const collected = await readCollected(client, tracked.tracker);
    const requests = await pLimit(8).map(submission.requests, async (request) => {
      const run = await findAwaiting(client, request.run, request.id);
      return run ? [{ ...request, isAbandoned: run === 'stopped' && !task.resumes }] : [];
    });
    restored.push({ tracked, requests: requests.flat(), collected });
  }
  return restored;
}
