/** How readers find the workflows with which a job of 0.2.0 made its message batches. */
import type { Client } from '@temporalio/client';
import { MESSAGE_BATCH_WORKFLOW } from '../jobs/message-batch.js';
import { getConverter } from './live.js';
import { type ExecutionInfo, readMemo } from './payloads/decode.js';
import { listExecutions, quoted } from './search.js';

export const POOL_WORKFLOW = 'agentPool';
export const POOL_SUFFIX = /\/request-pool\+\w*$/;

export const poolOf = (job: string): string => `${job}/request-pool+`;

/** The workflows that follow a job's message batches. */
export async function* listMessageBatches(client: Client, job: string): AsyncGenerator<ExecutionInfo> {
  const query = `WorkflowType = '${MESSAGE_BATCH_WORKFLOW}' AND WorkflowId STARTS_WITH ${quoted(poolOf(job))}`;
  for await (const info of listExecutions(client, query)) {
    if (info.execution?.workflowId?.replace(POOL_SUFFIX, '') === job) yield info;
  }
}

/** A reply that was made for a run that had stopped is billed, and is in no run's log. */
export async function sumUnclaimed(client: Client, job: string): Promise<number> {
  let usd = 0;
  for await (const info of listMessageBatches(client, job)) {
    usd +=
      (await readMemo<{ unclaimedUsd: number }>(getConverter(client), info, 'longhaulMessageBatch'))?.unclaimedUsd ?? 0;
  }
  return usd;
}
