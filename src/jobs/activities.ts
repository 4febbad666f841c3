/** The activities of a ledger, a batch and a message batch. */
import type { Pickup, RequestKind } from '../log/pool.js';
import type { Outlook } from '../log/route.js';
import type { DailyLimit } from '../log/spec.js';
import type { BatchInput, BatchItem, Launch, NumberedPage, Page, RowsRead } from './batch.js';
import type { Claim } from './day.js';
import type { Collected, Restored, Submission, Tracked } from './message-batch.js';
import type { Notice, Report } from './protocol.js';

/** A run, and the number of the latest report that the ledger has of it. */
export type Watched = Pick<Report, 'run' | 'seq'>;

export interface LaunchTask extends Pick<
  BatchInput,
  'agent' | 'steps' | 'needsPrice' | 'context' | 'labels' | 'fork' | 'model' | 'dry'
> {
  batch: string;
  outlook: Outlook;
  /** Without a prompt or a page, the run exists and only has to go on. */
  runs: (Omit<Launch, 'id' | 'page'> & { item: BatchItem | { id: string; page?: Page['claim'] } })[];
}

/** A message batch's creation. Without `messageBatch` or `failure` it gave no answer, and may exist all the same. */
export interface Creation {
  messageBatch?: string;
  failure?: Pickup;
  count: number;
  sentAt: number;
  /** The newest message batch that the API listed before. */
  after?: string;
}

export interface JobActivities {
  /** Sees to it that the job's ledger is open. False if that was a batch's, which is gone. */
  openLedger(task: { job: string; ledger: string }): Promise<boolean>;
  /** Gives the end of each top run that had closed. `outlook` goes to the rows, each with its part in a trial. */
  sendNotices(task: { notices: (Notice & Pick<Outlook, 'trial'>)[]; outlook?: Outlook }): Promise<Report[]>;
  /** Waits a few seconds for some of these top runs to close, and gives their ends. */
  watchRuns(task: { runs: Watched[] }): Promise<Report[]>;
  /** A run that is terminated says nothing. This gives the ends of the job's that were since then. */
  findTerminated(task: { job: string; since: number }): Promise<Report[]>;
  restoreMessageBatches(task: { tracked: Tracked[]; resumes?: boolean }): Promise<Restored[]>;

  openDay(task: { ledger: string }): Promise<void>;
  /** The agent's own daily budget, for a run that would start with this context and these labels. */
  findDailyLimit(task: Pick<BatchInput, 'agent' | 'context' | 'labels'>): Promise<DailyLimit | undefined>;
  /** The cost of those claims whose workflows have closed. */
  priceLostClaims(task: {
    claims: (Pick<Claim, 'run' | 'sender'> & { heldUsd: number })[];
  }): Promise<{ run: string; usd: number }[]>;

  /** The rows of these pages, or with these ids. With `surveyOf`, also where that batch's runs stand. */
  readRows(task: {
    pages: NumberedPage[];
    ids: Pick<BatchItem, 'id' | 'hasRun'>[];
    surveyOf?: string;
  }): Promise<RowsRead>;
  /** Starts each run, or goes on with it. Gives the reports of those whose first request is for a message batch. */
  launchRuns(task: LaunchTask): Promise<Report[]>;
  /** The workflow's own way to cancel would add two events for each. */
  cancelRuns(task: { runs: string[] }): Promise<void>;

  createMessageBatch(task: Pick<Submission, 'kind' | 'requests' | 'until'>): Promise<Creation>;
  /** The message batches that may be the one whose creation gave no answer. */
  findMessageBatch(task: Creation & { kind: RequestKind }): Promise<string[]>;
  /** Those of `ids` that have ended. With `cancel`, it asks the API to end them. */
  pollMessageBatches(task: { kind: RequestKind; ids: string[]; cancel: boolean }): Promise<string[]>;
  /** Nothing if the message batch is somebody else's. */
  collectResults(
    task: Pick<Submission, 'kind' | 'requests'> & { messageBatch: string },
  ): Promise<Omit<Collected, 'tracker'> | undefined>;
  deleteMessageBatch(task: { kind: RequestKind; messageBatch: string }): Promise<void>;
}

export type Task<Name extends keyof JobActivities> = Parameters<JobActivities[Name]>[0];
