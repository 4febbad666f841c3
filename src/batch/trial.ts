/** Which rows of a batch with a deadline go first, so that the others can learn from them. */
import type { Outlook } from '../log/route.js';

/** How many new rows may start now, and in which role. */
export function admit(job: {
  rows: number;
  started: number;
  trialsOpen: number;
  launchedAt: number;
  deadline?: number;
  now: number;
}): { count: number; trial?: Outlook['trial'] } {
  return { count: job.rows - job.started };
}
