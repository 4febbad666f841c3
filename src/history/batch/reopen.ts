import type { Client } from '@temporalio/client';
import { describe, isOpen, readStatus } from '../live.js';
import { readNextInput } from './past.js';
import { chooseFormat, readBatch, startBatch } from './stored.js';

/**
 * Opens a batch that has ended again. It counts its rows anew, serves those that go on, starts none, and ends as it had
 * ended. False if there is no such batch.
 */
export async function reopenBatch(client: Client, taskQueue: string, id: string): Promise<boolean> {
  const description = await describe(client, id);
  const found = description && !isOpen(description) && (await readBatch(client, id));
  if (!found) return !!description && isOpen(description);
  const { stopped, missedDeadline } = found.memo;
  const wasCancelled = readStatus(description.workflowExecutionInfo, found.memo) === 'cancelled';
  const format = await chooseFormat(client, id, found.input);
  const input = {
    ...(await readNextInput(client, found)),
    format,
    lendsOnly: { stopped, missedDeadline, wasCancelled },
  };
  await startBatch(client, taskQueue, id, input, found.memo);
  return true;
}
