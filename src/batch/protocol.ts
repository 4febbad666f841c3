import type { RunError } from '../common/errors.js';
import { readPrompt, type ResultContent } from '../log/content.js';
import type { Versioned } from '../log/format.js';
import type { RunInput } from '../log/input.js';
import type { Labels } from '../log/labels.js';

export const BATCH_WORKFLOW = 'agentBatch';

export interface BatchItem {
  id: string;
  prompt: ResultContent;
}

/** A run that is `asking` is open, and wants a slot or more money. */
export type BatchRunStatus = 'queued' | 'asking' | 'running' | 'waiting' | 'completed' | 'failed' | 'cancelled';

export interface BatchRun {
  status: BatchRunStatus;
  usd: number;
  /** While it runs: the total that it may reach. */
  allowed?: number;
}

/** What a run tells its batch, in the signal `member`. */
export interface RunUpdate extends BatchRun {
  id: string;
  error?: RunError;
}

/** The batch's answer, in the signal `allowance`: the total that the run may reach, or why it gets no more. */
export type Allowance = { usd: number } | { refused: string };

export interface BatchLimits {
  concurrency: number;
  /** For all its runs together. */
  usd: number;
  /** The user set `usd`, so a model without a price is refused. */
  needsPrice?: true;
  /** For each run. */
  steps?: number;
}

export interface BatchInput extends BatchLimits, Versioned, Pick<RunInput, 'context' | 'labels'> {
  agent?: string;
  items: BatchItem[];
  /** Goes on with runs that failed or were cancelled. */
  resume?: boolean;
  /** The total of the launch before, whose runs may not all be in this one. */
  spentBefore?: number;
  /** Whether an earlier launch may have started some of the runs. */
  relaunch?: boolean;
  /** One of its runs opened it again. It lends to the runs that ask, starts none, and ends as it had ended. */
  lendsOnly?: { stopped?: RunError };
  /** Passed on by continue-as-new. */
  carried?: { members: BatchRun[]; spentElsewhere: number; sealed: boolean; stopped?: RunError };
}

/** Kept under the memo key `longhaulBatch`. */
export interface BatchMemo {
  agent?: string;
  labels?: Labels;
  counts: Record<Exclude<BatchRunStatus, 'asking'>, number>;
  usd: number;
  limit: number;
  stopped?: RunError;
}

/** A run to start, and its allowance. */
export interface Launch {
  item: BatchItem;
  usd: number;
}

export interface BatchActivities {
  /** Starts each run, or goes on with it if it has ended. In format 1 the task is itself the one `Launch`. */
  launchMember(
    task: { batch: string } & ({ runs: Launch[] } | Launch) &
      Pick<BatchInput, 'agent' | 'steps' | 'needsPrice' | 'context' | 'labels'>,
  ): Promise<void>;
  /** Where these runs stand, by Temporal's own record. */
  surveyMembers(ids: string[]): Promise<{ members: BatchRun[]; sealed: boolean }>;
  /** The runs that have ended: of those that were terminated since then, and of `suspects`. */
  findEndedMembers(task: { batch: string; since: number; suspects: string[] }): Promise<RunUpdate[]>;
  /** Sees to it that the batch is open. False if it is gone, or no longer has this run. */
  reopenBatch(task: { batch: string; id: string }): Promise<boolean>;
}

/** Input also comes from the Temporal UI, schedules and other languages, where nothing has checked it. */
export function batchProblem(input: Partial<BatchInput> | undefined): string | undefined {
  const { items, concurrency = 0, usd = 0 } = input ?? {};
  const isText = (value: unknown) => typeof value === 'string' && value.trim() !== '';
  if (!Array.isArray(items) || !items.every((item) => isText(item?.id) && readPrompt(item.prompt))) {
    return '"items" must be a list of { "id": "ID", "prompt": "TEXT" }';
  }
  if (new Set(items.map(({ id }) => id)).size < items.length) return 'two of its items have the same id';
  if (!Number.isInteger(concurrency) || concurrency < 1) return '"concurrency" must be a whole number above 0';
  return Number.isFinite(usd) && usd > 0 ? undefined : '"usd" must be a number above 0';
}
