/** An agent's settings for telling a person that it needs one. */
import type { Duration } from '@temporalio/common/time';
import { is, type Shape } from '../common/options.js';
import { readDuration } from '../common/time.js';
import type { Alert } from '../log/alert.js';

export interface AlertOptions<Context = unknown> {
  /**
   * Is called when a run or a batch has failed, stalls, is late or has nearly spent a budget. It gets 10 attempts of a
   * minute each, so it may be called twice. The top agent's hook hears of its sub-agents. Dry runs call it only for a
   * daily budget.
   */
  onAlert?(alert: Alert<Context>): unknown;
  /** How long a request or a call may only be retried before the alert `stalled`. Default 5 minutes. */
  alertAfter?: Duration;
}

export const ALERT_OPTIONS: Shape<AlertOptions> = { onAlert: is.function, alertAfter: is.duration };

/** For ever, if there is no hook. */
export const findAlertAfterMs = (agent: AlertOptions): number =>
  agent.onAlert ? (readDuration(agent.alertAfter) ?? 300_000) : Infinity;
