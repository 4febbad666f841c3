/**
 * What the runs of a job and its ledger say to each other. A report holds all that the ledger needs of its run, and has
 * a number. So a report that comes late or twice changes nothing, and one that is lost is made up for by the next.
 *
 * 1. A run sends a report when it needs something, begins to wait, starts or loses a sub-agent, or is about to end.
 * 2. The ledger answers a report that asks, once it has a slot and money, or knows that the budget is spent.
 * 3. A run that hears nothing sends the same report again, and the ledger then repeats its answer.
 * 4. A ledger that lacks a report sends a roll call, at which the runs of that family report anew.
 * 5. The ledger's host learns from Temporal that a top run has closed, and makes a last report in its name.
 */
import type { RunError } from '../common/errors.js';
import type { Ending } from '../log/log.js';
import type { Pickup, Queued, RequestKind } from '../log/pool.js';
import type { Outlook } from '../log/route.js';
import type { Budget, DailyLimit } from '../log/spec.js';
import type { Tally } from '../log/tally.js';

/** Hosts the ledger of a run that is in no batch. A batch's own workflow hosts the batch's. */
export const LEDGER_WORKFLOW = 'agentLedger';

export const ledgerOf = (run: string): string => `${run}/ledger+`;

/** A run's reports are numbered by the time, so the numbers also rise from one execution to the next. */
export const toSeq = (ms: number): number => ms * 1000;

/** With any report, a run hands back the money that it was granted. */
export interface Report {
  run: string;
  seq: number;
  /** `seq` is that of the parent's report which announced this sub-agent. */
  parent?: { run: string; top: string; seq: number };
  /** A run never says that it has ended. That is known only from Temporal, once it has closed. */
  status: 'working' | 'waiting' | 'asking' | 'ending' | Ending['status'];
  /** While it is asking. Money and a reply come with a slot. */
  wants?: 'slot' | 'money' | 'reply';
  /** Its totals, with what it has heard of its sub-agents'. */
  spent: Budget;
  /** For itself and its sub-agents together. */
  limit?: Partial<Budget>;
  /** It is a row that was given its own budget in place of the batch's. */
  hasOwnBudget?: true;
  /** The sub-agents of its open calls, and how much of each one's totals is in `spent`. One that is awaited is open. */
  subagents?: (Budget & { run: string; isAwaited: boolean })[];
  /** Its step's request for a message batch, until the reply is in its log. */
  ticket?: Ticket;
  /** For the planner: what its requests have shown since its last report. The ledger only adds these up. */
  seen?: Tally;
  /** Only with an end. A run that is missing was never started, or is gone. */
  error?: RunError;
  isMissing?: true;
  /** It has completed a turn before. */
  hasAnswered?: true;
  /** The outcome of one of its calls is unknown. */
  isInterrupted?: true;
}

/** Without a quote, the run has no use for the reply any more. It only waits to count its cost. */
export interface Ticket extends Pick<Queued, 'id' | 'until' | 'bytes' | 'isTrial' | 'quote'> {
  kind: RequestKind;
  days?: DailyLimit[];
}

export interface Grant {
  /** The totals that the run may reach. Without this, it has only a slot. */
  allowance?: Partial<Budget>;
  pickup?: Pickup;
  outlook?: Outlook;
}

/** Answers the report with that number. */
export type Answer = { run: string; seq: number } & (Grant | { refusal: string });

/** What a ledger sends: an answer, or a roll call. At that, a run and all its sub-agents report anew. */
export type Notice = Answer | { run: string; isRollCall: true };

export const hasEnded = ({ status }: { status: string }): boolean =>
  status === 'completed' || status === 'failed' || status === 'cancelled';

/** Anyone can send a signal by hand, so one that makes no sense is ignored. */
export const isReport = (report: Partial<Report> | undefined): report is Report =>
  typeof report?.run === 'string' && Number(report.seq) > 0 && Number(report.spent?.usd) >= 0;
