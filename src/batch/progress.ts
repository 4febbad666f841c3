import type { Client } from '@temporalio/client';
import { readStatus } from '../client/list.js';
import type { RunError } from '../common/errors.js';
import { count, iso } from '../common/text.js';
import { getConverter } from '../history/live.js';
import { type ExecutionInfo, readMemo } from '../history/payloads/decode.js';
import { listMessageBatches } from '../history/search.js';
import type { MessageBatchMemo } from '../log/pool.js';
import { describeOnlyLive } from '../log/pooled.js';
import type { RunStatus } from '../log/report.js';
import { type BatchInput, type BatchMemo, countItems } from './protocol.js';
import { Scheduler } from './scheduler.js';

export interface BatchProgress extends Omit<BatchMemo, 'stopped' | 'sample' | 'seen' | 'deadline'> {
  id: string;
  /** `waiting`: all that is left waits for a person, or sleeps. `completed`: every run has ended, well or not. */
  status: RunStatus;
  error?: RunError;
  deadline?: string;
  /** What message batches have saved, against the same requests made live. */
  savedUsd?: number;
  notices?: string[];
}

export async function readProgress(
  client: Client,
  id: string,
  info: ExecutionInfo,
  ofInput: string[],
): Promise<BatchProgress> {
  const stored = await readMemo<BatchMemo>(getConverter(client), info, 'longhaulBatch');
  const memo = stored ?? new Scheduler({ items: [], concurrency: 1, usd: 0 }).memo();
  const { stopped: error, sample: _sample, seen, deadline, ...shown } = memo;
  const { running, waiting, queued, cancelled } = memo.counts;
  const status = readStatus(info, stored);
  // A batch that has stopped does not stay for its waiting runs, so it is about to fail.
  const isIdle = status === 'running' && !error && waiting > 0 && running + queued === 0;
  const mayHaveUnclaimed = (deadline ?? seen?.savedUsd) && (cancelled > 0 || info.closeTime);
  const notices = [...ofInput, ...describeOnlyLive(seen)];
  return {
    id,
    status: isIdle ? 'waiting' : status,
    ...shown,
    usd: memo.usd + (mayHaveUnclaimed ? await sumUnclaimed(client, id) : 0),
    error,
    ...(deadline && { deadline: iso(deadline) }),
    ...(seen?.savedUsd && { savedUsd: seen.savedUsd }),
    ...(notices.length > 0 && { notices }),
  };
}

/** Says which rows of earlier launches this one does not work on. */
export function describeLeftOut({ removed = {}, deleted = {}, dropped = 0 }: Partial<BatchInput> = {}): string[] {
  const notices: [number, (rows: string) => string][] = [
    [
      countItems(removed),
      (rows) =>
        `The input no longer has ${rows} that ran earlier. Such rows stay in the cost and at the end of the results, but are not counted or resumed.`,
    ],
    [dropped, (rows) => `The input no longer has ${rows} that had not run yet. Such rows are dropped.`],
    [
      countItems(deleted),
      (rows) =>
        `Left out: ${rows} whose run was deleted or has expired. To run such a row again, give it another key, or the batch another id.`,
    ],
  ];
  return notices.flatMap(([rows, describe]) => (rows > 0 ? describe(count(rows, 'row')) : []));
}

/** A reply that a message batch made for a run that had stopped is billed, and is in no run's log. */
async function sumUnclaimed(client: Client, job: string): Promise<number> {
  let usd = 0;
  for await (const info of listMessageBatches(client, job)) {
    usd += (await readMemo<MessageBatchMemo>(getConverter(client), info, 'longhaulMessageBatch'))?.unclaimedUsd ?? 0;
  }
  return usd;
}
