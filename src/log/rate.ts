/** A tool's rate limit is kept by one workflow, so that it holds for all runs and workers together. */

export const RATE_WORKFLOW = 'agentRateLimit';

/** An update that asks for so many turns, this far apart. It gives the time of the first. */
export const RESERVE = 'reserve';

export interface Reservation {
  turns: number;
  intervalMs: number;
}
