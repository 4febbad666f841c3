/** How a batch learns of its rows, and of where their runs stand. */
import type { Client } from '@temporalio/client';
import pLimit from 'p-limit';
import { load } from '../../history/batch/items.js';
import { listStarted } from '../../history/batch/stored.js';
import { millis } from '../../history/execution.js';
import { isTransient } from '../../history/live.js';
import type { ExecutionInfo } from '../../history/payloads/decode.js';
import { isUnknownRun } from '../../history/reader.js';
import { listLatest, readStanding } from '../../history/standing.js';
import type { Task } from '../../jobs/activities.js';
import type { BatchItem, RowsRead } from '../../jobs/batch.js';
import { type Report, toSeq } from '../../jobs/protocol.js';
import type { ActivityAttempt } from '../attempt.js';
import { isEncrypted } from '../attempts.js';

const IDS_PER_QUERY = 500;

export async function readRows(
  { pages, ids, surveyOf }: Task<'readRows'>,
  { client }: ActivityAttempt,
): Promise<RowsRead> {
  const read: RowsRead = {
    queued: [],
    runs: [],
    unread: [],
    completed: { count: 0, usd: 0, interrupted: 0 },
    sealed: isEncrypted(),
  };
  const started = surveyOf === undefined ? undefined : await listStarted(client, surveyOf);

  async function take(rows: Pick<BatchItem, 'id' | 'hasRun'>[], page?: number): Promise<void> {
    // The search lags, so it may lack a run that the launch knows of.
    const known = rows.flatMap(({ id, hasRun }) => (started && (hasRun || started.has(id)) ? id : []));
    if (started && page !== undefined && known.length === 0) return void read.unread.push(page);
    const listed = known.length > 0 ? await listLatest(client, known) : undefined;
    const found = await pLimit(8).map(known, async (id) => [id, await readRun(client, id, listed?.get(id))] as const);
    const runs = new Map(found);
    for (const { id } of rows) {
      const run = runs.get(id);
      if (!run) read.queued.push({ id, page });
      else if (run.status !== 'completed') read.runs.push(run);
      else {
        read.completed.count++;
        read.completed.usd += run.spent.usd;
        if (run.isInterrupted) read.completed.interrupted++;
      }
    }
  }

  for (let from = 0; from < ids.length; from += IDS_PER_QUERY) await take(ids.slice(from, from + IDS_PER_QUERY));
  for (const { claim, count, number } of pages)
    await take((await load<BatchItem[]>(client, claim)).slice(0, count), number);
  return read;
}

/** An open run counts as at work until it has reported. One that cannot be read counts as failed. */
async function readRun(client: Client, run: string, listed?: ExecutionInfo): Promise<Report | undefined> {
  try {
    const { status, usd, steps, interrupted } = await readStanding(client, run, listed);
    const report = { run, spent: { usd, steps }, ...(interrupted && { isInterrupted: true as const }) };
    if (status === 'running' || status === 'waiting') return { ...report, seq: 1, status: 'working' };
    return { ...report, seq: Math.max(1, toSeq(millis(listed?.closeTime))), status };
  } catch (error) {
    if (isTransient(error)) throw error;
    return isUnknownRun(error) ? undefined : { run, seq: 1, status: 'failed', spent: { usd: 0, steps: 0 } };
  }
}
