import type { RunError } from './errors.js';

export const BATCH_WORKFLOW = 'agentBatch';

export interface BatchItem {
  id: string;
  prompt: string;
}

/** `asking`: it is open and wants a turn, or more money. */
export type MemberStatus = 'queued' | 'asking' | 'running' | 'waiting' | 'completed' | 'failed' | 'cancelled';

export interface Member {
  status: MemberStatus;
  usd: number;
  /** While it runs: the total that it may reach. */
  allowed?: number;
}

/** What a run tells its batch, in the signal `member`. */
export interface MemberNews extends Member {
  id: string;
  error?: RunError;
}

export interface BatchLimits {
  concurrency: number;
  /** For all its runs together. */
  usd: number;
  /** The user set `usd`, so a model without a price is refused. */
  needsPrice?: true;
  /** For each run. */
  steps?: number;
}

export interface BatchInput extends BatchLimits {
  agent?: string;
  items: BatchItem[];
  /** Goes on with runs that failed or were cancelled. */
  resume?: boolean;
  /** The total of the launch before, whose runs may not all be in this one. */
  spentBefore?: number;
  /** Whether an earlier launch may have started some of the runs. */
  relaunch?: boolean;
  /** Passed on by continue-as-new. */
  carried?: { members: Member[]; spentElsewhere: number; sealed: boolean; stopped?: RunError };
}

/** Kept under the memo key `longhaulBatch`. */
export interface BatchMemo {
  agent?: string;
  counts: Record<Exclude<MemberStatus, 'asking'>, number>;
  usd: number;
  limit: number;
  stopped?: RunError;
}

export interface BatchActivities {
  /** Starts the run, or goes on with it if it has ended. */
  launchMember(
    task: { batch: string; item: BatchItem } & Pick<BatchInput, 'agent' | 'steps' | 'usd' | 'needsPrice'>,
  ): Promise<void>;
  /** Where these runs stand, by Temporal's own record. */
  surveyMembers(ids: string[]): Promise<{ members: Member[]; sealed: boolean }>;
}
