import type { Client } from '@temporalio/client';
import pLimit from 'p-limit';
import { getConverter, describe, executionId } from '../history/live.js';
import { decode, inlineStored, readMemo } from '../history/payloads/decode.js';
import { startWorkflow } from '../history/start.js';
import { readEvents } from '../history/events.js';
import { listExecutions, quoted } from '../history/search.js';
import { activityType } from '../log/protocol.js';
import { checkFormat, FORMAT } from '../log/format.js';
import { BATCH_WORKFLOW, type BatchInput, type BatchItem, type BatchMemo, type Launch } from './protocol.js';

/** What the batch was last started with, and how it stands. */
export async function readBatch(
  client: Client,
  id: string,
): Promise<{ input: BatchInput; memo: BatchMemo } | undefined> {
  const description = await describe(client, id);
  const info = description?.workflowExecutionInfo;
  if (!description || info?.type?.name !== BATCH_WORKFLOW) return undefined;
  const { history } = await client.workflowService.getWorkflowExecutionHistory({
    namespace: client.options.namespace,
    execution: { workflowId: id, runId: executionId(description) },
    maximumPageSize: 1,
  });
  const converter = getConverter(client);
  const events = history?.events?.slice(0, 1) ?? [];
  await inlineStored(converter, events);
  const input = (await decode(converter, events[0]?.workflowExecutionStartedEventAttributes?.input)) as BatchInput;
  checkFormat(input);
  const memo = (await readMemo(converter, info, 'longhaulBatch')) as BatchMemo;
  return { input: { ...input, carried: undefined, lendsOnly: undefined }, memo };
}

/** False if a batch under this id is open. */
export function startBatch(
  client: Client,
  taskQueue: string,
  id: string,
  input: BatchInput,
  memo: BatchMemo,
): Promise<boolean> {
  return startWorkflow(client, BATCH_WORKFLOW, {
    workflowId: id,
    taskQueue,
    labels: input.labels,
    args: [{ ...input, format: FORMAT }],
    staticSummary: `A batch of ${input.items.length} runs`,
    memo: { longhaulBatch: memo },
  });
}

/** Leaves out the runs that the batch once started and that are gone, so that a resume does not do their work again. */
export async function dropDeleted(client: Client, id: string, items: BatchItem[]): Promise<BatchItem[]> {
  const converter = getConverter(client);
  const started = new Set<string>();
  for await (const { execution } of listExecutions(client, `WorkflowId = ${quoted(id)}`)) {
    if (execution?.workflowId !== id) continue;
    const events = await readEvents(client, execution);
    const done = new Set(events.map((event) => Number(event.activityTaskCompletedEventAttributes?.scheduledEventId)));
    for (const event of events.filter(({ eventId }) => done.has(Number(eventId)))) {
      if (event.activityTaskScheduledEventAttributes?.activityType?.name !== activityType('launchMember')) continue;
      await inlineStored(converter, [event]);
      const task = await decode<{ runs: Launch[] } | Launch>(
        converter,
        event.activityTaskScheduledEventAttributes.input,
      );
      if (task) for (const { item } of 'runs' in task ? task.runs : [task]) started.add(item.id);
    }
  }
  const kept = await pLimit(8).map(items, async (item) =>
    started.has(item.id) && !(await describe(client, item.id)) ? [] : [item],
  );
  return kept.flat();
}
