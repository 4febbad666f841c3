/** Which rows of a batch with a deadline go first, so that the others can learn from them. */
import { MIN_ROWS_FOR_TRIALS, type Outlook } from '../log/route.js';

const QUICK_TRIAL_MS = 6 * 60_000;
/** The other rows need this long for a few message batches of their own. */
const KEPT_FOR_ROWS_MS = 3 * 3_600_000;
const MAX_SHARE_OF_ROWS = 1 / 5;
const MAX_TRIAL_ROWS = 40;
const ROWS_PER_SCOUT = 200;
const MAX_SCOUTS = 5;

interface Job {
  rows: number;
  started: number;
  /** The trial rows that are at work, or whose queued request has `isTrial`. */
  trialsOpen: number;
  launchedAt: number;
  deadline?: number;
  now: number;
}

/** When the other rows stop waiting for the trials. With little time, they wait only for a quick message batch. */
export function trialsEndAt(launchedAt: number, deadline: number): number {
  const time = deadline - launchedAt;
  return launchedAt + Math.max(Math.min(QUICK_TRIAL_MS, time / 8), (time - KEPT_FOR_ROWS_MS) / 3);
}

/**
 * How many new rows may start now, and in which role. Scouts go first. Probes follow in waves that grow, so that bad
 * news costs little and good news is confirmed soon. A row with nothing to learn closes its trial at once.
 */
export function admit({ rows, started, trialsOpen, launchedAt, deadline, now }: Job): {
  count: number;
  trial?: Outlook['trial'];
} {
  const rest = { count: rows - started };
  if (deadline === undefined || rows < MIN_ROWS_FOR_TRIALS || now >= trialsEndAt(launchedAt, deadline)) return rest;
  const scouts = Math.min(MAX_SCOUTS, Math.ceil(rows / ROWS_PER_SCOUT));
  if (started < scouts) return { count: scouts - started, trial: 'scout' };
  const trialRows = Math.min(MAX_TRIAL_ROWS, Math.floor(rows * MAX_SHARE_OF_ROWS));
  if (started > trialRows) return rest;
  if (trialsOpen > 0) return { count: 0 };
  if (started === trialRows) return rest;
  return { count: Math.min(trialRows - started, Math.max(scouts, 3 * (started - scouts))), trial: 'probe' };
}
