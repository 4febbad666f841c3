import type { Client } from '@temporalio/client';
import { count } from '../common/text.js';
import { type ExecutionKey, ignoreNotFound, readEvents } from '../history/events.js';
import { describe, executionId, getConverter } from '../history/live.js';
import { decode, inlineStored, readMemo } from '../history/payloads/decode.js';
import { listExecutions, quoted } from '../history/search.js';
import { startWorkflow } from '../history/start.js';
import { checkFormat, FORMAT } from '../log/format.js';
import { activityType } from '../log/protocol.js';
import { BATCH_WORKFLOW, type BatchInput, type BatchMemo, countItems, listLaunches, type Task } from './protocol.js';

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
  const input = await readInput(client, { workflowId: id, runId: executionId(description) });
  const memo = (await readMemo(getConverter(client), info, 'longhaulBatch')) as BatchMemo;
  return input && { id, input: { ...input, carried: undefined, lendsOnly: undefined }, memo };
}

/** The format that the batch's runs must have, because they signal it. Any will do if it is gone. */
export async function readBatchFormat(client: Client, id: string): Promise<number | undefined> {
  return ((await readBatch(client, id))?.input ?? { format: FORMAT }).format;
}

async function readInput(client: Client, execution: ExecutionKey): Promise<BatchInput | undefined> {
  const request = { namespace: client.options.namespace, execution, maximumPageSize: 1 };
  const page = await client.workflowService.getWorkflowExecutionHistory(request).catch(ignoreNotFound);
  const converter = getConverter(client);
  const events = page?.history?.events?.slice(0, 1) ?? [];
  await inlineStored(converter, events);
  const input = await decode<BatchInput>(converter, events[0]?.workflowExecutionStartedEventAttributes?.input);
  checkFormat(input ?? {});
  return input;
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

async function* listOwnExecutions(client: Client, id: string): AsyncGenerator<ExecutionKey> {
  for await (const { execution } of listExecutions(client, `WorkflowId = ${quoted(id)}`)) {
    if (execution?.workflowId === id) yield execution;
  }
}

/** The input of each launch, the latest first. */
export async function* readLaunches(client: Client, id: string): AsyncGenerator<BatchInput> {
  for await (const execution of listOwnExecutions(client, id)) {
    const input = await readInput(client, execution);
    if (input && !input.carried && !input.lendsOnly) yield input;
  }
}

/** The runs that the batch once started and that are gone. A resume must not do their work again. */
export async function findDeleted(client: Client, id: string): Promise<Set<string>> {
  const converter = getConverter(client);
  const listed = await listStarted(client, id);
  const deleted = new Set<string>();
  for await (const execution of listOwnExecutions(client, id)) {
    const events = await readEvents(client, execution);
    const done = new Set(events.map((event) => Number(event.activityTaskCompletedEventAttributes?.scheduledEventId)));
    for (const event of events.filter(({ eventId }) => done.has(Number(eventId)))) {
      if (event.activityTaskScheduledEventAttributes?.activityType?.name !== activityType('launchMember')) continue;
      await inlineStored(converter, [event]);
      const task = await decode<Task<'launchMember'>>(converter, event.activityTaskScheduledEventAttributes.input);
      for (const { item } of task ? listLaunches(task) : []) {
        if (!listed.has(item.id) && !(await describe(client, item.id))) deleted.add(item.id);
      }
    }
  }
  return deleted;
}
