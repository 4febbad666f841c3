/** Each workflow's entry. It is the only place that chooses between today's code and a release's. */
import type { BatchInput, BatchMemo } from '../batch/protocol.js';
import { runBatch } from '../batch/workflow.js';
import type { EndTask } from '../log/end.js';
import type { RunInput } from '../log/input.js';
import type { Submission } from '../log/pool.js';
import type { RunResult } from '../log/protocol.js';
import type { LaunchResult, LaunchTask } from '../log/schedule.js';
import { runAgent } from './agent-run.js';
import { callEndHook } from './end.js';
import { launchJob } from './launcher.js';
import { trackMessageBatch } from './pool/message-batch.js';
import { type PoolInput, runPool } from './pool/pool.js';
import { isOfOldJob, isReleased, released } from './released/index.js';

export type { RunInput, RunResult };

/** A conversation with an agent. */
export function agentRun(input: RunInput): Promise<RunResult> {
  const isPart = input?.parent ?? input?.batch;
  return (isPart && isOfOldJob(input)) || isReleased() ? released.agentRun(input) : runAgent(input);
}

export function agentBatch(input: BatchInput): Promise<BatchMemo> {
  const goesOn = input?.carried ?? input?.lendsOnly;
  return (goesOn && isOfOldJob(input)) || isReleased() ? released.agentBatch(input) : runBatch(input);
}

export function agentPool(input: PoolInput, ...more: unknown[]): Promise<void> {
  return isOfOldJob(input) || isReleased() ? released.agentPool(input, ...more) : runPool(input);
}

export function agentMessageBatch(input: Submission): Promise<void> {
  return isOfOldJob(input) || isReleased() ? released.agentMessageBatch(input) : trackMessageBatch(input);
}

export function agentEnded(task: EndTask): Promise<void> {
  return isReleased() ? released.agentEnded(task) : callEndHook(task);
}

export function agentLaunch(task: LaunchTask): Promise<LaunchResult> {
  return isReleased() ? released.agentLaunch(task) : launchJob(task);
}
