import type { RunErrorType } from '../common/errors.js';
import type { Outage, Postponed, Wasted } from './entries.js';
import type { PayloadLimits } from './size.js';

/** One try at a step. An activity makes it from Temporal's context, and a test or a replay makes its own. */
export interface Attempt {
  readonly runId: string;
  /** Aborts when the run is cancelled or has closed, never for a missed heartbeat. */
  readonly signal: AbortSignal;
  readonly limits: PayloadLimits;
  /** Starts as the previous attempt left it. Changes go out with the next heartbeat. */
  readonly checkpoint: Checkpoint;
  /** Sends the checkpoint soon. */
  heartbeat(): void;
  /** The same, but only if somebody follows the run. */
  publish(): void;
}

/** Heartbeat details: what a later attempt, or a follower, needs to know of this one. */
export interface Checkpoint {
  /** Why the previous attempt asked for another. */
  reason?: string;
  /** The entry that the log gets if this attempt never ends, as after a crash, a cancel or a terminate. */
  ifCutOff?: Wasted | Postponed;
  /** Attempts that failed in a way that the step itself counts. */
  failures?: number;
  /** When the first of those failed, at the API for message batches. */
  failingSince?: number;
  /** Attempts that ended in an error that nobody foresaw. */
  faults?: number;
  /** Since when workers that lack the agent have handed the task back. */
  unclaimedSince?: number;
  outage?: Outage;
  /** The fence: set while a tool's body may be running, in the worker that it names. */
  running?: { worker: string; until: number };
  /** How often the body has begun in this activity. */
  starts?: number;
  /** When a message batch was sent, and the positions of the tickets that were left out of it. */
  creation?: { count: number; sentAt: number; after?: string };
  submission?: { at: number; skipped: number[] };
  /** The positions of the tickets whose results a download has brought to their runs, and the replies that nobody took. */
  delivery?: { done: number[]; unclaimed: Record<string, number> };
  progress?: string;
  /** The request waits for the rate limit. */
  isRateLimited?: true;
  /** Names the stream that `text` and `thinking` come from. */
  sample?: string;
  text?: Tail;
  thinking?: Tail;
}

/** The end of a text that is being written, and where in the whole text it begins. */
export interface Tail {
  from: number;
  text: string;
}

/** Gives how many attempts have failed, this one included. */
export const countFailure = (checkpoint: Checkpoint): number => (checkpoint.failures = (checkpoint.failures ?? 0) + 1);

/** Ends an attempt that has nothing for the log, and asks for another. */
export class TryAgain extends Error {
  constructor(
    reason: string,
    readonly delayMs: number,
  ) {
    super(reason);
  }
}

/** Ends an attempt, and asks for no other. */
export class Fault extends Error {
  constructor(
    message: string,
    readonly type: RunErrorType = 'Internal',
  ) {
    super(message);
  }
}
