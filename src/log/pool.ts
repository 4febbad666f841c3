/** A request that goes into a message batch: its entries in the run's log, and what the run says to its job's pool. */
import type Anthropic from '@anthropic-ai/sdk';
import type { Versioned } from './format.js';
import type { Spend } from './prices.js';
import type { Batching, Marks } from './route.js';
import type { AgentSpec } from './spec.js';

/** Collects a job's requests. Its id is `poolOf` the job. */
export const POOL_WORKFLOW = 'agentPool';
/** Tracks one message batch. Its id begins with the pool's. */
export const MESSAGE_BATCH_WORKFLOW = 'agentMessageBatch';
export const POOL_SUFFIX = /\/request-pool\+\w*$/;

/** How long the API keeps a message batch's results. */
export const RESULTS_LAST_MS = 29 * 86_400_000;

export const poolOf = (job: string): string => `${job}/request-pool+`;

/** Requests can share a message batch if these are the same. */
export interface RequestKind extends Pick<AgentSpec, 'model' | 'prices'> {
  agent: string;
  betas?: string[];
}

/** The step's request waits for a message batch. It is not stored, since the log up to here gives it. */
export interface Queued extends Batching {
  type: 'queued';
  /** Its `custom_id`. */
  id: string;
  job: string;
  at: number;
  /** How many waiting messages it delivers. */
  heard: number;
  marks: Marks;
  bytes: number;
}

/** The request has left for the API, and the workflow `tracker` will tell what became of it. */
export interface Submitted {
  type: 'submitted';
  id: string;
  tracker: string;
  /** Unknown if the API's answer was lost. */
  messageBatch?: string;
}

export type BatchedResult =
  | { message: Anthropic.Message }
  | { error: Anthropic.ErrorObject }
  /** Why there is no reply. With `isRefused`, the back end takes no message batch at all. */
  | { reason: string; isRefused?: true };

export interface Returned {
  type: 'returned';
  id: string;
  result: BatchedResult;
  spend?: Spend;
}

export interface PooledRequest extends Omit<Queued, 'type'>, Partial<Omit<Submitted, 'type' | 'id'>> {
  returned?: Pick<Returned, 'result' | 'spend'>;
  /** A message came while the run was stopped, so the reply's calls do not run. */
  isOutdated?: true;
}

/** What the pool knows of a request. */
export interface Ticket extends Pick<Queued, 'id' | 'until' | 'bytes'> {
  run: string;
}

/** The input of the workflow that follows a message batch. */
export interface Submission extends Versioned {
  kind: RequestKind;
  tickets: Pick<Ticket, 'id' | 'run'>[];
  sentAt: number;
  until: number;
  /** Absent if the API's answer was lost, so that the message batch has to be found, if it exists. */
  messageBatch?: string;
}

/** Kept under the memo key `longhaulMessageBatch`, once the message batch has ended. */
export interface MessageBatchMemo {
  /** The cost of replies that no run has taken, because their runs had stopped. */
  unclaimedUsd: number;
}

export interface PoolActivities {
  openPool(task: Versioned & { job: string }): Promise<void>;
  /** Gives nothing if no request has left. A run that waits for one that has not is told why. */
  submitRequests(task: { kind: RequestKind; tickets: Ticket[] }): Promise<Submission | undefined>;
  /** Tells each run that its request has left, and gives the requests whose runs have closed. */
  announceSubmission(task: Pick<Submission, 'tickets' | 'messageBatch'> & { tracker: string }): Promise<string[]>;
  /** The message batches that may be the one whose creation gave no answer. */
  findMessageBatches(task: Pick<Submission, 'kind' | 'sentAt'> & { count: number }): Promise<string[]>;
  /** Those of `ids` that have ended, and the job's deadline as it is now. With `cancel`, it asks the API to end them. */
  checkMessageBatches(task: {
    kind: RequestKind;
    ids: string[];
    cancel: boolean;
  }): Promise<{ ended: string[]; deadline?: number }>;
  /** Tells each run its result, and gives the cost of each reply that found no run. Nothing if the batch is another's. */
  deliverResults(
    task: Pick<Submission, 'kind' | 'tickets'> & { messageBatch: string },
  ): Promise<Record<string, number> | undefined>;
  /** Tells these runs that their requests have no reply. */
  returnRequests(task: Pick<Submission, 'tickets'> & { reason: string }): Promise<void>;
  cancelMessageBatches(task: { job: string }): Promise<void>;
  deleteMessageBatch(task: { kind: RequestKind; messageBatch: string }): Promise<void>;
}

export type PoolTask<Name extends keyof PoolActivities> = Parameters<PoolActivities[Name]>[0];
