import type { Client } from '@temporalio/client';
import type { RunError } from '../../common/errors.js';
import { count, iso } from '../../common/text.js';
import { getConverter, readStatus } from '../../history/live.js';
import { type ExecutionInfo, readMemo } from '../../history/payloads/decode.js';
import { readTrackerMemo } from '../../history/message-batches.js';
import { sumUnclaimed } from '../../history/released.js';
import { isOldFormat } from '../../log/format.js';
import { describeOnlyLive } from '../../log/pooled.js';
import type { RunStatus } from '../../log/report.js';
import { type BatchInput, type BatchMemo, countItems } from '../../jobs/batch.js';
import { Scheduler } from '../../jobs/scheduler.js';

export interface BatchProgress extends Omit<
  BatchMemo,
  'stopped' | 'sample' | 'seen' | 'deadline' | 'tracked' | 'wasCancelled' | 'format'
> {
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
  const memo = stored ?? new Scheduler({ items: [], concurrency: 1, usd: 0 }, 0).memo(0);
  const {
    stopped: error,
    sample: _sample,
    seen,
    deadline,
    tracked: _tracked,
    wasCancelled: _was,
    format: _format,
    ...shown
  } = memo;
  const { running, waiting, queued } = memo.counts;
  const status = readStatus(info, stored);
  // A batch that has stopped does not stay for its waiting runs, so it is about to fail.
  const isIdle = status === 'running' && !error && waiting > 0 && running + queued === 0;
  const notices = [...ofInput, ...describeOnlyLive(seen)];
  return {
    id,
    status: isIdle ? 'waiting' : status,
    ...shown,
    usd: memo.usd + (await sumUnbooked(client, id, info, memo)),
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

/** What its message batches have cost that its ledger has not booked, because it had closed when they ended. */
async function sumUnbooked(client: Client, id: string, info: ExecutionInfo, memo: BatchMemo): Promise<number> {
  const { deadline, seen, counts, tracked, format } = memo;
  if (isOldFormat({ format })) {
    return (deadline ?? seen?.savedUsd) && (counts.cancelled > 0 || info.closeTime) ? sumUnclaimed(client, id) : 0;
  }
  const out = info.closeTime ? (tracked ?? []).filter(({ isOut }) => isOut) : [];
  const memos = await Promise.all(out.map(({ tracker }) => readTrackerMemo(client, tracker)));
  return memos.reduce((sum, each) => sum + (each?.usd ?? 0), 0);
}
