/** When the failures of its rows stop a batch, because the other rows would fail in the same way. */
import type { RunError } from '../common/errors.js';
import type { Labels } from '../log/labels.js';
import type { Report } from './protocol.js';

/** One of these is enough. */
const STOPS_THE_BATCH = /^(Authentication|Billing|UnknownAgent|InvalidAgent)$/;
/** So are this many refused requests or contexts without a success, or this many outages in a row. */
const MAX_FAILURES_ALIKE = 25;

/** What a batch remembers of them, until it is resumed. */
export interface Failures {
  outages?: number;
  /** The latest request or context that was refused. */
  badRequest?: RunError;
  /** A row has failed for lack of money. */
  lackedMoney?: true;
  /** A row has met the daily budget of a label of its own. The other rows go on, and the batch stops after them. */
  spentDay?: RunError;
}

/** Notes how a row has ended. Gives the error that stops the batch, if this end does. */
export function noteEnd(failures: Failures, { run, status, error }: Report, labels?: Labels): RunError | undefined {
  if (status === 'completed') failures.outages = 0;
  if (!error) return undefined;
  const stop = { type: error.type, message: `The batch stopped at the run ${run}. ${error.message}` };
  failures.outages = error.type === 'Unavailable' ? (failures.outages ?? 0) + 1 : 0;
  if (error.daily) {
    const { per, value } = error.daily;
    if (per === undefined || labels?.[per] === value) return error;
    failures.spentDay ??= error;
  } else if (error.type === 'BudgetExceeded') failures.lackedMoney = true;
  if (error.type === 'BadRequest' || error.type === 'InvalidInput') failures.badRequest = stop;
  return STOPS_THE_BATCH.test(error.type) || failures.outages >= MAX_FAILURES_ALIKE ? stop : undefined;
}

/** The error that stops the batch, if all of its first rows were refused, or only rows without money are left. */
export function findCommonFault(
  { badRequest, spentDay }: Failures,
  counts: Record<'queued' | 'running' | 'completed' | 'waiting' | 'failed', number>,
): RunError | undefined {
  if (spentDay && counts.queued + counts.running === 0) return spentDay;
  const hasSuccess = counts.completed + counts.waiting > 0;
  return !hasSuccess && counts.failed >= MAX_FAILURES_ALIKE ? badRequest : undefined;
}
