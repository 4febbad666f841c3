/** What a run stores about the way that its requests take: live or in a message batch, and with which cache marks. */
import type { Tally } from './tally.js';

export type Lifetime = '5m' | '1h';

/** Where a request asks for the prompt cache. */
export interface CacheMarks {
  /** After the tools and the system prompt, which runs of one agent share. */
  shared?: Lifetime;
  /** Where the previous request ended. That reads what it wrote, and writes nothing new. */
  earlier?: Lifetime;
  /** After the last message. */
  all?: Lifetime;
}

/** What a run remembers of its latest request, to plan the next. */
export interface LastRequest {
  marks: CacheMarks;
  /** When it was made, in milliseconds since the epoch. */
  at: number;
  /** How many of its tokens the API read from the cache or wrote there. */
  cached: number;
  /** Its input and its reply together. */
  tokens: number;
  /** How long its reply took. */
  ms: number;
  isBatched?: true;
  /** How many approvals the run had asked for by then. */
  asked?: number;
  /** The run had given an answer before, so a person may be waiting. */
  hasAnswered?: true;
}

/** A smaller batch starts no rows as a trial. */
export const MIN_ROWS_FOR_TRIALS = 20;

/** What a run knows of the job that it is part of: a batch, or a top run with its sub-agents. */
export interface Outlook {
  job: string;
  deadline?: number;
  /** The sum of what the requests of a batch's runs have shown. A run outside a batch goes by its own. */
  seen?: Tally;
  rows: number;
  /** The rows whose runs have not ended. */
  unfinished: number;
  /** Those of them that wait, as for an approval or the result of an external tool. */
  waiting?: number;
  /** Those of them whose request is in a message batch. Nothing if these may keep the others from working. */
  batched?: number;
  concurrency: number;
  /** When the run got its slot. */
  at?: number;
  /** One of a batch's first runs, which may take a dearer way so that the others learn from it. */
  trial?: 'scout' | 'probe';
}

/** The terms on which a request goes into a message batch. */
export interface Batching {
  /** The message batch is cancelled if it has not ended by then. */
  until: number;
  /** The batch starts no further run until this request is back. */
  isTrial?: true;
}

export const loneOutlook = (job: string, deadline: number | undefined): Outlook | undefined =>
  deadline === undefined ? undefined : { job, deadline, rows: 1, unfinished: 1, concurrency: 1 };
