import type { Client } from '@temporalio/client';
import pLimit from 'p-limit';
import type { ActivityAttempt } from '../activities/attempt.js';
import { isEncrypted } from '../activities/attempts.js';
import { millis } from '../history/execution.js';
import { describe, executionId, getConverter, isOpen, isTransient } from '../history/live.js';
import { type ExecutionInfo, readMemo } from '../history/payloads/decode.js';
import { isUnknownRun, RunReader } from '../history/reader.js';
import { listExecutions, quoted } from '../history/search.js';
import { startRun } from '../history/start.js';
import type { RunMemo } from '../log/protocol.js';
import { runStatus } from '../log/report.js';
import { readBatch, startBatch } from './history.js';
import type { BatchActivities, BatchRun, RunUpdate } from './protocol.js';

const STATUS_COMPLETED = 2;

type Task<Name extends keyof BatchActivities> = Parameters<BatchActivities[Name]>[0];

export async function launchMember(task: Task<'launchMember'>, { client, context }: ActivityAttempt): Promise<void> {
  const { batch, agent, steps, needsPrice, labels } = task;
  const { taskQueue, scheduledTimestampMs } = context.info;
  await pLimit(16).map('runs' in task ? task.runs : [task], async ({ item: { id, prompt }, usd }) => {
    const input = { batch, needsPrice, labels, allowance: { usd }, ...(steps && { budget: { steps } }) };
    if (await startRun(client, taskQueue, id, { agent, prompt, context: task.context, ...input })) return;
    const earlier = await describe(client, id);
    // A run that an earlier attempt at this task started may have ended since, and must stay so.
    if (!earlier || isOpen(earlier) || millis(earlier.workflowExecutionInfo?.startTime) >= scheduledTimestampMs) return;
    await startRun(client, taskQueue, id, { from: { id, execution: executionId(earlier) }, ...input });
  });
}

export async function surveyMembers(ids: string[], { client }: ActivityAttempt) {
  // A single run is asked about because it has just closed, which the search may not know yet.
  const listed = ids.length > 1 ? await listLatest(client, ids) : undefined;
  return { members: await pLimit(8).map(ids, (id) => readRun(client, id, listed?.get(id))), sealed: isEncrypted() };
}

async function listLatest(client: Client, ids: string[]): Promise<Map<string, ExecutionInfo>> {
  const latest = new Map<string, ExecutionInfo>();
  for await (const info of listExecutions(client, `WorkflowId IN (${ids.map(quoted).join(', ')})`)) {
    const id = info.execution?.workflowId ?? '';
    if (millis(info.startTime) >= millis(latest.get(id)?.startTime)) latest.set(id, info);
  }
  return latest;
}

export async function findEndedMembers(
  task: Task<'findEndedMembers'>,
  { client }: ActivityAttempt,
): Promise<RunUpdate[]> {
  const ids = new Set(task.suspects);
  const since = quoted(new Date(task.since).toISOString());
  const query = `WorkflowId STARTS_WITH ${quoted(`${task.batch}/`)} AND ExecutionStatus = 'Terminated' AND CloseTime > ${since}`;
  for await (const { execution } of listExecutions(client, query)) ids.add(execution?.workflowId ?? '');
  const found = await pLimit(8).map(ids, async (id) => {
    const description = await describe(client, id);
    if (description && isOpen(description)) return [];
    return [{ id, ...(description ? await readRun(client, id) : ({ status: 'cancelled', usd: 0 } as const)) }];
  });
  return found.flat();
}

export async function reopenBatch(
  { batch, id }: Task<'reopenBatch'>,
  { client, context }: ActivityAttempt,
): Promise<boolean> {
  const found = await readBatch(client, batch);
  if (!found?.input.items.some((item) => item.id === id)) return false;
  const { input, memo } = found;
  const again = {
    ...input,
    spentBefore: memo.usd,
    relaunch: true,
    resume: false,
    lendsOnly: { stopped: memo.stopped },
  };
  await startBatch(client, context.info.taskQueue, batch, again, memo);
  return true;
}

/** A run that cannot be read counts as failed, so that it holds up no other. */
async function readRun(client: Client, id: string, listed?: ExecutionInfo): Promise<BatchRun> {
  try {
    // Only a run that has completed is sure to have its whole cost in its memo.
    const isCompleted = listed && Number(listed.status) === STATUS_COMPLETED;
    const memo = isCompleted && (await readMemo<RunMemo>(getConverter(client), listed, 'longhaul'));
    if (memo) return { status: 'completed', usd: memo.usd };
    const reader = new RunReader(client, id);
    const snapshot = await reader.snapshot();
    const state = await reader.state(snapshot);
    return { status: runStatus(state, snapshot.ending), usd: state.spend.usd };
  } catch (error) {
    if (isTransient(error)) throw error;
    return { status: isUnknownRun(error) ? 'queued' : 'failed', usd: 0 };
  }
}
