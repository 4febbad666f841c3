/** What a ledger and the workflow that follows one of its message batches say to each other. */
import type { Versioned } from '../log/format.js';
import type { Pickup, RequestKind } from '../log/pool.js';
import type { Request } from './account.js';

export const MESSAGE_BATCH_WORKFLOW = 'agentMessageBatch';

/** How long the API keeps a message batch's results. */
export const RESULTS_LAST_MS = 29 * 86_400_000;

/** That workflow's input. */
export interface Submission extends Versioned {
  /** The batch or the top run, and the workflow that hosts its ledger. */
  job: string;
  ledger: string;
  kind: RequestKind;
  requests: (Pick<Request, 'id' | 'run' | 'reserveUsd' | 'maxTokens' | 'days'> & { top: string })[];
  /** It is cancelled if it has not ended by then. */
  until: number;
}

/** What became of a message batch. It is its workflow's result, and its signal to the ledger. */
export interface Collected {
  tracker: string;
  messageBatch?: string;
  /** By request id. A request that is not here has no result. */
  costs: Record<string, number>;
  savedUsd?: number;
  /** A length, in tokens, that most of its replies kept to. */
  usualTokens?: number;
  /** The requests that were not submitted, since a daily budget had no room for them. */
  skipped?: string[];
  /** Why the API took no message batch. */
  failure?: Pickup;
}

/** Kept under the memo key `longhaulMessageBatch`. */
export interface MessageBatchMemo {
  messageBatch?: string;
  /** Once it has ended. */
  usd?: number;
}

/** A message batch that is out, or has replies that no run has taken. A ledger that opens again starts from these. */
export interface Tracked extends Pick<Submission, 'kind' | 'until'> {
  tracker: string;
  isOut?: true;
  messageBatch?: string;
}

/** The input of a lone run's ledger. */
export interface LedgerInput extends LedgerMemo {
  job: string;
}

/** Kept under the memo key `longhaulLedger`. */
export interface LedgerMemo {
  tracked?: Tracked[];
}

/** What such a ledger finds. */
export interface Restored {
  tracked: Tracked;
  /** Those whose runs have not taken their replies. */
  requests: (Submission['requests'][number] & Pick<Request, 'isAbandoned'>)[];
  collected?: Collected;
}
