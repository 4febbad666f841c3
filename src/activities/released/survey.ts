/** The activities by which a batch learns of its rows, and of where their runs stand. */
import type { Client } from '@temporalio/client';
import pLimit from 'p-limit';
import type { ActivityAttempt } from '../attempt.js';
import { isEncrypted } from '../attempts.js';
import { describe, isOpen, isTransient } from '../../history/live.js';
import type { ExecutionInfo } from '../../history/payloads/decode.js';
import { isUnknownRun } from '../../history/reader.js';
import { listExecutions, quoted } from '../../history/search.js';
import { listLatest, readStanding } from '../../history/standing.js';
import { listStarted } from '../../history/batch/stored.js';
import { load } from '../../history/batch/items.js';
import type { BatchItem } from '../../jobs/batch.js';
import type { BatchRun, PagesRead, RunUpdate, Task } from './protocol.js';
import { describeSettled } from './settled.js';

const QUEUED = { status: 'queued', usd: 0 } as const;

export async function readPages({ pages, surveyOf }: Task<'readPages'>, { client }: ActivityAttempt) {
  const started = surveyOf === undefined ? undefined : await listStarted(client, surveyOf);
  const read: PagesRead = { rows: [], unread: [], completed: { count: 0, usd: 0 }, sealed: isEncrypted() };
  for (const { claim, count, number } of pages) {
    const ids = (await load<BatchItem[]>(client, claim)).slice(0, count).map(({ id }) => id);
    const known = ids.filter((id) => started?.has(id));
    if (started && known.length === 0) {
      read.unread.push(number);
      continue;
    }
    const runs = new Map((await readRuns(client, known)).map((run, index) => [known[index], run]));
    for (const id of ids) {
      const run = runs.get(id) ?? QUEUED;
      if (run.status !== 'completed') read.rows.push({ id, page: number, ...run });
      else read.completed = { count: read.completed.count + 1, usd: read.completed.usd + run.usd };
    }
  }
  return read;
}

export async function surveyMembers(ids: string[], { client }: ActivityAttempt) {
  return { members: await readRuns(client, ids), sealed: isEncrypted() };
}

export async function findEndedMembers(
  task: Task<'findEndedMembers'>,
  { client }: ActivityAttempt,
): Promise<RunUpdate[]> {
  const listed = task.suspects.length > 0 ? await listLatest(client, task.suspects) : undefined;
  // One search clears most suspects. If it lags behind a run's end, the next check finds that.
  const ids = new Set(task.suspects.filter((id) => !listed?.has(id) || listed.get(id)?.closeTime));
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

async function readRuns(client: Client, ids: string[]): Promise<BatchRun[]> {
  // A single run is asked about because it has just closed, which the search may not know yet.
  const listed = ids.length > 1 ? await listLatest(client, ids) : undefined;
  return pLimit(8).map(ids, (id) => readRun(client, id, listed?.get(id)));
}

/** A run that cannot be read counts as failed, so that it holds up no other. */
async function readRun(client: Client, id: string, listed?: ExecutionInfo): Promise<BatchRun> {
  try {
    if (!listed?.closeTime) await describeSettled(client, id);
    const { status, usd } = await readStanding(client, id, listed);
    return { status, usd };
  } catch (error) {
    if (isTransient(error)) throw error;
    return isUnknownRun(error) ? QUEUED : { status: 'failed', usd: 0 };
  }
}
