/** What the ledger keeps of one run. */
import type { Pickup } from '../log/pool.js';
import type { Answer, Report, Ticket } from './protocol.js';

/** A run's latest report, and what it was answered. */
export interface Account extends Omit<Report, 'ticket' | 'seen' | 'error'> {
  /** The id of its ticket. */
  requestId?: string;
  answer?: Answer;
  /** The batch wrote this account when it launched the run, which has not reported since. */
  isLaunch?: true;
}

/** A request for a message batch. Its cost is the ledger's to count, until its run has the reply in its log. */
export interface Request extends Ticket {
  run: string;
  /** The number of the report that brought it. An older report lacks it, which does not mean that it was taken. */
  seq?: number;
  /** The most that it may cost, while it is out. */
  reserveUsd?: number;
  maxTokens?: number;
  /** The workflow that follows its message batch. */
  tracker?: string;
  usd?: number;
  pickup?: Pickup;
  /** Its run has been sent the pickup. */
  isHandedOver?: boolean;
  /** Its run has stopped. A resume asks for it again. */
  isAbandoned?: boolean;
}
