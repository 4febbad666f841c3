import { type BatchRunStatus, hasEnded, type Row } from './protocol.js';

/** A batch's rows by their status, and their sums. */
export interface Census {
  groups: Record<BatchRunStatus, Row[]>;
  usd: number;
  /** Of the runs that have ended. */
  endedUsd: number;
  /** What the runs have spent, or hold if that is more. */
  heldUsd: number;
  /** Of the runs in message batches: what they hold, and how many are trials. */
  batchedUsd: number;
  batchedTrials: number;
}

/** `spentElsewhere` is the cost of the runs that have no row any more. */
export function takeCensus(rows: Iterable<Row>, spentElsewhere: number): Census {
  const census: Census = {
    groups: { queued: [], running: [], asking: [], batched: [], waiting: [], completed: [], failed: [], cancelled: [] },
    usd: spentElsewhere,
    endedUsd: spentElsewhere,
    heldUsd: spentElsewhere,
    batchedUsd: 0,
    batchedTrials: 0,
  };
  for (const row of rows) {
    const { status, usd, allowed = 0 } = row;
    census.groups[status].push(row);
    census.usd += usd;
    census.heldUsd += allowed > usd ? allowed : usd;
    if (status === 'batched') {
      census.batchedUsd += allowed;
      if (row.trial && row.isTrial) census.batchedTrials++;
    } else if (hasEnded(row)) census.endedUsd += usd;
  }
  return census;
}
