import type { Client } from '@temporalio/client';
import { count } from '../common/text.js';
import { readInput } from '../history/input.js';
import { describe, executionId, getConverter } from '../history/live.js';
import { readMemo } from '../history/payloads/decode.js';
import { listExecutions, quoted } from '../history/search.js';
import { startWorkflow } from '../history/start.js';
import { checkFormat, FORMAT } from '../log/format.js';
import { BATCH_WORKFLOW, type BatchInput, type BatchMemo, countItems } from './protocol.js';

export interface StoredBatch {
  id: string;
  /** What it was last started with. */
  input: BatchInput;
  memo: BatchMemo;
}

export async function readBatch(client: Client, id: string): Promise<StoredBatch | undefined> {
  const description = await describe(client, id);
  const info = description?.workflowExecutionInfo;
  if (!description || info?.type?.name !== BATCH_WORKFLOW) return undefined;
  const input = await readInput<BatchInput>(client, { workflowId: id, runId: executionId(description) });
  checkFormat(input ?? {});
  const memo = (await readMemo(getConverter(client), info, 'longhaulBatch')) as BatchMemo;
  return input && { id, input: { ...input, carried: undefined, lendsOnly: undefined }, memo };
}

/** The format that the batch's runs must have, because they signal it. Any will do if it is gone. */
export async function readBatchFormat(client: Client, id: string): Promise<number | undefined> {
  return ((await readBatch(client, id))?.input ?? { format: FORMAT }).format;
}

/** The input of a launch that goes on from this one. */
export const relaunchOf = ({ input, memo }: StoredBatch): BatchInput => ({
  ...input,
  spentBefore: memo.usd,
  sample: memo.sample,
  seen: memo.seen,
  relaunch: true,
  resume: false,
});

/** False if a batch under this id is open, unless this one `replaces` it. Its runs go on either way. */
export function startBatch(
  client: Client,
  taskQueue: string,
  id: string,
  input: BatchInput,
  memo: BatchMemo,
  replaces = false,
): Promise<boolean> {
  return startWorkflow(client, BATCH_WORKFLOW, {
    workflowId: id,
    taskQueue,
    labels: input.labels,
    // A batch that only lends to its runs keeps their format.
    args: [input.lendsOnly ? input : { ...input, format: FORMAT }],
    staticSummary: `A batch of ${count(countItems(input), 'run')}`,
    memo: { longhaulBatch: memo },
    ...(replaces && { workflowIdConflictPolicy: 'TERMINATE_EXISTING' }),
  });
}

/** The ids below the batch's that the search knows. They include sub-agents'. */
export async function listStarted(client: Client, batch: string): Promise<Set<string>> {
  const ids = new Set<string>();
  const query = `WorkflowId STARTS_WITH ${quoted(`${batch}/`)}`;
  for await (const { execution } of listExecutions(client, query, 1000)) ids.add(execution?.workflowId ?? '');
  return ids;
}
