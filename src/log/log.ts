import type { RunError } from '../common/errors.js';
import { joinText, type ResultContent } from './content.js';
import type {
  Asked,
  Begun,
  CallOutcome,
  Claim,
  Decided,
  Message,
  ModelOutcome,
  Opened,
  Reply,
  Result,
  Spent,
  Started,
  Upgraded,
  Withdrawn,
} from './entries.js';
import type { Queued } from './pool.js';
import type { Returned, Submitted } from './released.js';
import type { SavedState } from './state.js';
import type { Tally } from './tally.js';
import type { Verdict } from './verdict.js';
import type { Versioned } from './format.js';

/**
 * A run is an append-only log of these entries, and all else is derived from it. One history event holds each
 * entry: the workflow's start, a signal, an activity's input, or an activity's outcome.
 */
export type Entry = Begun | Message | Decided | Withdrawn | Spent | Started | Asked | Submitted | Returned | Outcome;

/** An entry that an activity made. `ref` lets the workflow name it to the next model call without a second copy. */
export type Outcome = (Carried | Opened | Upgraded | ModelOutcome | Queued | CallOutcome | Verdict) & {
  ref?: string;
  /** What its request has shown, for the route of later ones. */
  seen?: Tally;
  /** It ends a request that went to a message batch. */
  wasPooled?: true;
};

/** A page of the context that this execution inherits. The last page has the state. */
export interface Carried extends Versioned {
  type: 'carried';
  items: Item[];
  /** Hold the first of the items. History leaves those out, and a reader that needs them puts them back. */
  chunks?: Chunk[];
  state?: SavedState;
}

export interface Chunk {
  claim: Claim;
  digest: string;
  count: number;
}

export type ReplyItem = Pick<Reply, 'type' | 'step' | 'content' | 'at'>;
export type ResultItem = Pick<
  Result,
  | 'type'
  | 'step'
  | 'index'
  | 'id'
  | 'content'
  | 'isError'
  | 'interrupted'
  | 'held'
  | 'replayed'
  | 'whole'
  | 'isJson'
  | 'isCut'
> & { mayHaveHadEffect?: true; changedFiles?: true };

/** One piece of the live context. A `note` is ours. Only the user's own words and what has a `pin` outlast a summary. */
export type Item = ({ type: 'user' | 'note'; text: ResultContent } | ReplyItem | ResultItem) & { pin?: string };

/** An entry with the times, in milliseconds, at which history recorded it and its activity was scheduled. */
export interface Logged {
  entry: Entry;
  at: number;
  since?: number;
}

export interface Ending {
  status: 'completed' | 'failed' | 'cancelled';
  error?: RunError;
  at: number;
}

/** What the user is told of an outcome that the Temporal UI should show in red. */
export function findProblem(outcome: Outcome): { type: string; message: string } | undefined {
  if (outcome.type === 'discarded' || outcome.type === 'overflow') return outcome.error;
  if (outcome.type === 'retired') return { type: 'BadRequest', message: outcome.reason };
  if (outcome.type === 'setAside' && outcome.wholeTurn) return { type: 'Refusal', message: outcome.reason };
  if (outcome.type === 'wasted')
    return { type: 'Wasted', message: outcome.reason ?? outcome.outage?.reason ?? 'It was cut off.' };
  if (outcome.type === 'postponed' && !outcome.tries.turnAt)
    return { type: 'Retrying', message: outcome.reason ?? 'The call has not begun.' };
  if (outcome.type === 'verdict' && outcome.refusal) return { type: 'Refused', message: outcome.refusal };
  if (outcome.type === 'gated') return { type: 'NeedsApproval', message: 'The call waits for a person to decide.' };
  if (outcome.type !== 'result' || !outcome.isError) return undefined;
  return {
    type: outcome.interrupted ? 'Interrupted' : outcome.deniedBy ? 'Denied' : 'ToolError',
    message: joinText(outcome.content),
  };
}
