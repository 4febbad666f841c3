import type { Client } from '@temporalio/client';
import { count } from '../../common/text.js';
import { readInput } from '../input.js';
import { describe, executionId, getConverter, isOpen } from '../live.js';
import { readMemo } from '../payloads/decode.js';
import { listExecutions, quoted } from '../search.js';
import { startWorkflow } from '../start.js';
import { checkFormat, FORMAT, isOldFormat, RELEASED_FORMAT, type Versioned } from '../../log/format.js';
import { MESSAGE_BATCH_WORKFLOW } from '../../jobs/message-batch.js';
import { RUN_WORKFLOW } from '../../log/protocol.js';
import { BATCH_WORKFLOW, type BatchInput, type BatchMemo, countItems } from '../../jobs/batch.js';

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

/** A job that a release began keeps its format while any of its runs or message batches is open, since they signal each other. */
export async function chooseFormat(client: Client, job: string, before: Versioned): Promise<number> {
  if (!isOldFormat(before)) return FORMAT;
  const types = `WorkflowType IN ('${RUN_WORKFLOW}', '${MESSAGE_BATCH_WORKFLOW}')`;
  const query = `WorkflowId STARTS_WITH ${quoted(`${job}/`)} AND ${types} AND ExecutionStatus = 'Running'`;
  for await (const { execution } of listExecutions(client, query)) {
    // The search may not know yet that it has closed.
    const description = await describe(client, execution?.workflowId ?? '');
    if (description && isOpen(description)) return RELEASED_FORMAT;
  }
  return FORMAT;
}

/** The input of a launch that goes on from this one. */
export const relaunchOf = ({ input, memo }: StoredBatch): BatchInput => ({
  ...input,
  spentBefore: memo.usd,
  sample: memo.sample,
  seen: memo.seen,
  tracked: memo.tracked,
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
    args: [input],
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
