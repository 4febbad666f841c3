import type { RunError } from '../common/errors.js';
import type { AlertTask } from '../log/alert.js';
import { readPrompt, type ResultContent } from '../log/content.js';
import type { Claim } from '../log/entries.js';
import type { Versioned } from '../log/format.js';
import type { RunInput } from '../log/input.js';
import type { Labels } from '../log/labels.js';
import type { Outlook } from '../log/route.js';
import type { Budget } from '../log/spec.js';
import type { Tally } from '../log/tally.js';
import type { Failures } from './failures.js';
import type { SavedLedger } from './ledger.js';
import type { Tracked } from './message-batch.js';
import type { SavedPool } from './pool.js';
import type { Projection, Sample } from './projection.js';
import type { Report } from './protocol.js';

export const BATCH_WORKFLOW = 'agentBatch';

export const MAX_ROWS = 250_000;

/** The file or folder that a batch's items came from. */
export interface Table {
  columns: string[];
  /** The column that names a row. */
  key?: string;
  template?: string;
  delimiter?: string;
  /** The header as the file has it, where names repeat. */
  headings?: string[];
  /** A table without this was stored before longhaul looked for a missing header or for other quoting. */
  reading?: Reading;
}

/** What a file may leave in doubt. */
export interface Reading {
  /** `false`: the first row is data. `true`: it names the columns, even if it looks like data. */
  header?: boolean;
  /** How a CSV or a TSV writes a quote in a cell: as `""`, as `\"`, or as it is, with no cell in quotes. */
  quotes?: 'double' | 'backslash' | 'none';
}

export interface BatchItem {
  id: string;
  /** Only if the id has been shortened, and so lacks it. */
  key?: string;
  /** With `stored`, only the start of its text. */
  prompt: ResultContent;
  /** Names the whole prompt, if that is large. */
  stored?: Claim;
  /** With this, `stored` names only the bytes of a PDF or a text, and `text` follows that file in the prompt. */
  file?: { title: string; type?: 'application/pdf'; text: string };
  context?: unknown;
  /** They go over the batch's. */
  labels?: Labels;
  /** Of the prompt, the context and the labels as they were given. It tells whether a row has changed. */
  digest?: string;
  /** In a fork: its prompt, filled in for this row. */
  message?: string;
  /** In a fork: the id of the run that this one copies, if that was shortened. */
  origin?: string;
  /** An earlier launch has started its run, so it is never started from its prompt again. */
  hasRun?: true;
}

/** Makes each run a fork of the run that has its key in the batch `of`. */
export interface BatchFork {
  of: string;
  step: number;
  dry: boolean;
  live: boolean;
  model?: string;
  prompt?: string;
  /** Only the rows with one of these, if any are given. */
  statuses?: string[];
  keys?: string[];
}

/** A list of items in external storage. */
export interface Page {
  claim: Claim;
  count: number;
}

export type NumberedPage = Page & { number: number };

export type Counts = Record<'queued' | 'running' | 'waiting' | 'completed' | 'failed' | 'cancelled', number>;

/** What the batch keeps of an item, beside its run's account in the ledger. */
export interface Row extends Pick<Outlook, 'trial'> {
  id: string;
  /** The number of the page that holds its item. */
  page?: number;
  /** How long it has had a slot before, and since when it has this one. */
  ms?: number;
  since?: number;
  /** Its run has failed or was cancelled, and is to go on. */
  isRequeued?: true;
  /** An earlier launch started its run, and not all of its family have reported to this one. */
  isUnheard?: true;
}

/** A row that has just got its slot and its money. */
export type Launch = Pick<Row, 'id' | 'page' | 'trial' | 'isRequeued'> & { seq: number; allowance: Partial<Budget> };

export interface RowsRead {
  queued: Row[];
  /** Of the rows whose runs are open, have failed or were cancelled. */
  runs: Report[];
  completed: { count: number; usd: number; interrupted: number };
  /** The pages that were looked at, and have no run yet. */
  unread: number[];
  sealed: boolean;
}

export interface BatchLimits {
  concurrency: number;
  /** For all its runs together. */
  usd: number;
  /** The user set `usd`, so a model without a price is refused. */
  needsPrice?: true;
  /** For each run. */
  steps?: number;
  deadline?: number;
}

/** A few items stand in the input. More are in pages, which the workflow never loads. */
export interface Items {
  items?: BatchItem[];
  pages?: Page[];
}

export interface BatchInput extends BatchLimits, Items, Versioned, Pick<RunInput, 'context' | 'labels' | 'model'> {
  agent?: string;
  /** Its runs hold every call that has a side effect. */
  dry?: true;
  table?: Table;
  fork?: BatchFork;
  /** A pilot: only so many items get a run. */
  first?: number;
  /** The rows that have a run, and that the input no longer has. Only readers of the results load them. */
  removed?: Items;
  /** The ids of the rows whose runs were deleted or have expired. A launch of 0.1.0 or 0.2.0 has no such list. */
  deleted?: Items;
  /** How many rows without a run the launch before had, and this one lacks. */
  dropped?: number;
  /** What the runs of earlier launches have shown. */
  sample?: Sample;
  seen?: Tally;
  /** Goes on with runs that failed or were cancelled. */
  resume?: boolean;
  /** The total of the launch before, whose runs may not all be in this one. */
  spentBefore?: number;
  /** Whether an earlier launch may have started some of the runs. */
  relaunch?: boolean;
  /** It was opened again after its end. It lends to the runs that ask, starts none, and ends as it had ended. */
  lendsOnly?: Pick<BatchMemo, 'stopped' | 'missedDeadline' | 'wasCancelled'>;
  /** The message batches of the launch before. */
  tracked?: Tracked[];
  /** Passed on by continue-as-new. */
  carried?: Carried;
}

/** The causes for which it has given an alert, and the alerts that it is about to give. */
export interface SavedAlerts {
  causes: string[];
  due: AlertTask['alert'][];
}

export interface Carried {
  queue: Row[];
  /** The numbers of the pages whose rows are yet to come. */
  unread: number[];
  rows: Row[];
  forgotten: { count: number; interrupted: number };
  ledger: SavedLedger;
  pool: SavedPool;
  unplacedUsd: number;
  failures: Failures;
  alerts?: SavedAlerts;
  sample?: Sample;
  seen: Tally;
  launchedAt: number;
  resumedAt?: number;
  sealed: boolean;
  stopped?: RunError;
}

/** Kept under the memo key `longhaulBatch`. */
export interface BatchMemo extends Versioned {
  agent?: string;
  labels?: Labels;
  counts: Counts;
  /** How many of its runs have a call whose outcome is unknown. */
  interrupted?: number;
  usd: number;
  limit: number;
  /** In a pilot: the rows after its last, which `counts` leaves out. */
  later?: number;
  /** How many of the running ones wait for a message batch. */
  batched?: number;
  deadline?: number;
  missedDeadline?: true;
  sample?: Sample;
  seen?: Tally;
  projection?: Projection;
  stopped?: RunError;
  wasCancelled?: boolean;
  tracked?: Tracked[];
}

export const countItems = ({ items = [], pages = [] }: Items): number =>
  pages.reduce((sum, { count }) => sum + count, items.length);

/** A run's id is `BATCH/KEY`. */
export const toKey = (batch: string, id: string): string =>
  id.startsWith(`${batch}/`) ? id.slice(batch.length + 1) : id;

export const keyOf = (batch: string, { id, key }: BatchItem): string => key ?? toKey(batch, id);

/** Input also comes from the Temporal UI, schedules and other languages, where nothing has checked it. */
export function batchProblem(input: Partial<BatchInput> | undefined): string | undefined {
  const { pages, items = Array.isArray(pages) ? [] : undefined, concurrency = 0, usd = 0 } = input ?? {};
  const isText = (value: unknown) => typeof value === 'string' && value.trim() !== '';
  if (!Array.isArray(items) || !items.every((item) => isText(item?.id) && readPrompt(item.prompt))) {
    return '"items" must be a list of { "id": "ID", "prompt": "TEXT" }';
  }
  if (new Set(items.map(({ id }) => id)).size < items.length) return 'two of its items have the same id';
  if (!Number.isInteger(concurrency) || concurrency < 1) return '"concurrency" must be a whole number above 0';
  return Number.isFinite(usd) && usd > 0 ? undefined : '"usd" must be a number above 0';
}
