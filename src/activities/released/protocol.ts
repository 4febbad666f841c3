/** What the workflows of 0.1.0 and 0.2.0 ask of the activities that only they use. */
import type { BatchInput, BatchItem, NumberedPage } from '../../jobs/batch.js';
import type { Claim } from '../../log/entries.js';
import type { RequestKind } from '../../log/pool.js';
import type { RunStatus } from '../../log/report.js';
import type { Outlook } from '../../log/route.js';

export interface BatchRun {
  status: RunStatus | 'queued';
  usd: number;
}

export type RunUpdate = BatchRun & { id: string };

/** A run to start, and its allowance. */
export interface Launch extends Pick<Outlook, 'trial'> {
  /** Without a prompt or a page, the run exists and only has to go on. */
  item: BatchItem | { id: string; page?: Claim };
  usd: number;
  isRequeued?: true;
}

export interface PagesRead {
  rows: (RunUpdate & { page: number })[];
  /** The pages that were looked at, and have no run yet. */
  unread: number[];
  /** These are not among the rows. */
  completed: { count: number; usd: number };
  sealed: boolean;
}

export interface BatchActivities {
  /** Starts each run, or goes on with it if it has ended. */
  launchMember(
    task: { batch: string; outlook?: Outlook; runs: Launch[] } & Pick<
      BatchInput,
      'agent' | 'steps' | 'needsPrice' | 'context' | 'labels' | 'fork'
    >,
  ): Promise<void>;
  /** The rows of these pages, or of their first `count` items. With `surveyOf`, also where that batch's runs stand. */
  readPages(task: { pages: NumberedPage[]; surveyOf?: string }): Promise<PagesRead>;
  /** Where these runs stand, by Temporal's own record. */
  surveyMembers(ids: string[]): Promise<{ members: BatchRun[]; sealed: boolean }>;
  /** The runs that have ended: of those that were terminated since then, and of `suspects`. */
  findEndedMembers(task: { batch: string; since: number; suspects: string[] }): Promise<RunUpdate[]>;
  /** Gives those that are not open. The workflow's own way to cancel would add two events for each. */
  cancelMembers(ids: string[]): Promise<string[]>;
  /** Sees to it that the batch is open. False if it is gone, or no longer has this run. */
  reopenBatch(task: { batch: string; id: string }): Promise<boolean>;
}

export type Task<Name extends keyof BatchActivities> = Parameters<BatchActivities[Name]>[0];

/** In format 1 the task is itself the one `Launch`. */
export const listLaunches = (task: Task<'launchMember'> | Launch): Launch[] => ('runs' in task ? task.runs : [task]);

/** What the pool knows of a request. */
export interface Ticket {
  id: string;
  run: string;
  until: number;
  bytes: number;
}

/** The input of the workflow that follows a message batch. */
export interface Submission {
  kind: RequestKind;
  tickets: Pick<Ticket, 'id' | 'run'>[];
  sentAt: number;
  until: number;
  /** Absent if the API's answer was lost, so that the message batch has to be found, if it exists. */
  messageBatch?: string;
}

export interface PoolActivities {
  openPool(task: { job: string }): Promise<void>;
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
}

export type PoolTask<Name extends keyof PoolActivities> = Parameters<PoolActivities[Name]>[0];
