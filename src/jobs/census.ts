/** How a batch's rows stand. It is counted anew from the ledger each time, so no count can drift from the rows. */
import type { Counts, Row } from './batch.js';
import type { Family } from './family.js';
import { hasEnded } from './protocol.js';
import type { Rows } from './rows.js';

export interface Census {
  counts: Counts;
  /** The sum of `counts`. */
  total: number;
  /** How many of the running rows wait for a message batch. */
  batched: number;
  /** How many rows have a call whose outcome is unknown. */
  interrupted: number;
  trialsOpen: number;
  /** What the rows that have ended have cost. */
  endedUsd: number;
  /** The rows that count as queued because they are to be resumed. */
  requeued: Row[];
  /** Whether any run would go on without a person. */
  isBusy: boolean;
}

/** In a batch that starts no runs, a row that is to be resumed counts as it has ended. */
export function takeCensus({ ledger, queue, started, forgotten }: Rows, startsRuns: boolean): Census {
  const counts = { queued: queue.length, running: 0, waiting: 0, completed: forgotten.count, failed: 0, cancelled: 0 };
  const census: Census = {
    counts,
    total: counts.queued + counts.completed,
    batched: 0,
    interrupted: forgotten.interrupted,
    trialsOpen: 0,
    endedUsd: ledger.spentElsewhere,
    requeued: [],
    isBusy: false,
  };
  for (const family of ledger.families.values()) {
    const { status } = family;
    if (status === 'running' || status === 'batched') census.isBusy = true;
    const row = started.get(family.top);
    if (!row) continue;
    census.total++;
    if (row.isRequeued && startsRuns) {
      census.requeued.push(row);
      counts.queued++;
    } else if (status === 'batched') {
      census.batched++;
      counts.running++;
    } else counts[status]++;
    if (family.isInterrupted) census.interrupted++;
    if (hasEnded(family)) census.endedUsd += family.totals.spent.usd;
    if (row.trial && isOpenTrial(family)) census.trialsOpen++;
  }
  return census;
}

/** The other rows wait for what it shows. */
const isOpenTrial = ({ status, requests }: Family) =>
  status === 'running' || (status === 'batched' && requests.some(({ isTrial }) => isTrial));
