/** Each workflow's entry. It is the only place that chooses between today's code and a release's. */
import type { BatchInput, BatchMemo } from '../jobs/batch.js';
import type { DayInput } from '../jobs/day.js';
import { runBatch } from './batch.js';
import type { Collected, LedgerInput, Submission } from '../jobs/message-batch.js';
import type { AlertTask } from '../log/alert.js';
import type { EndTask } from '../log/end.js';
import { FORMAT } from '../log/format.js';
import type { RunInput } from '../log/input.js';
import type { RunResult } from '../log/protocol.js';
import type { LaunchResult, LaunchTask } from '../log/schedule.js';
import { runAgent } from './agent-run.js';
import { hostDay } from './day.js';
import { callHook } from './hook.js';
import { launchJob } from './launcher.js';
import { trackMessageBatch } from './message-batch.js';
import { hostLedger } from './ledger.js';
import { keepRateLimit } from './rate-limit.js';
import { isReleased, released } from './released/index.js';

export type { RunInput, RunResult };

/** A conversation with an agent. */
export function agentRun(input: RunInput): Promise<RunResult> {
  // A row's input tells as much as the marker, which would cost it a write to the server's index.
  if (input?.batch && input.format === FORMAT) return runAgent(input);
  return isReleased(input, input?.parent ?? input?.batch) ? released.agentRun(input) : runAgent(input);
}

export function agentBatch(input: BatchInput): Promise<BatchMemo> {
  return isReleased(input, input?.carried ?? input?.lendsOnly) ? released.agentBatch(input) : runBatch(input);
}

export function agentMessageBatch(input: Submission): Promise<Collected> {
  return isReleased(input, true) ? released.agentMessageBatch(input) : trackMessageBatch(input);
}

export function agentLedger(input: LedgerInput): Promise<void> {
  return hostLedger(input);
}

export function agentDailyBudget(input: DayInput): Promise<void> {
  return hostDay(input);
}

export function agentRateLimit(freeAt?: number): Promise<void> {
  return keepRateLimit(freeAt);
}

/** Only a job of 0.2.0 has a pool. */
export const { agentPool } = released;

export function agentEnded(task: EndTask | AlertTask): Promise<void> {
  return isReleased() ? released.agentEnded(task) : callHook(task);
}

export function agentLaunch(task: LaunchTask): Promise<LaunchResult> {
  return isReleased() ? released.agentLaunch(task) : launchJob(task);
}
