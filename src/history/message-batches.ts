/** Reads the workflows that follow a job's message batches. */
import type { Client } from '@temporalio/client';
import type { LedgerMemo, MessageBatchMemo, Submission, Tracked } from '../jobs/message-batch.js';
import { readInput } from './input.js';
import { describe, getConverter } from './live.js';
import { readMemo } from './payloads/decode.js';

export const readSubmission = (client: Client, tracker: string): Promise<Submission | undefined> =>
  readInput<Submission>(client, { workflowId: tracker });

export async function readTrackerMemo(client: Client, tracker: string): Promise<MessageBatchMemo | undefined> {
  const info = (await describe(client, tracker))?.workflowExecutionInfo;
  return info ? readMemo<MessageBatchMemo>(getConverter(client), info, 'longhaulMessageBatch') : undefined;
}

/** The workflow that follows this request, once that has left. */
export async function findTracker(client: Client, ledger: string, request: string): Promise<string | undefined> {
  const info = (await describe(client, ledger))?.workflowExecutionInfo ?? {};
  const read = (key: string) => readMemo<LedgerMemo>(getConverter(client), info, key);
  const tracked: Tracked[] = ((await read('longhaulBatch')) ?? (await read('longhaulLedger')))?.tracked ?? [];
  for (const { tracker } of tracked.toReversed()) {
    if ((await readSubmission(client, tracker))?.requests.some(({ id }) => id === request)) return tracker;
  }
  return undefined;
}
