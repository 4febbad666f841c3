/** How many runs stand, with few requests: a search gives their memos, and history only what those lack. */
import type { Client } from '@temporalio/client';
import type { RunError } from '../common/errors.js';
import { listInterrupted } from '../log/calls.js';
import type { RunMemo, RunResult } from '../log/protocol.js';
import { runStatus, type RunStatus } from '../log/report.js';
import type { RunState } from '../log/state.js';
import { millis } from './execution.js';
import { getConverter } from './live.js';
import { type ExecutionInfo, readMemo } from './payloads/decode.js';
import { RunReader } from './reader.js';
import { listExecutions, quoted } from './search.js';

export interface Standing extends Pick<RunState, 'tally' | 'answer'> {
  status: RunStatus;
  steps: number;
  usd: number;
  error?: RunError;
  /** Its calls whose outcome is unknown, if it has any. */
  interrupted?: string[];
}

/** By Temporal's number for it. A run that was terminated has had no time to write its memo. */
const ENDED_BY_ITSELF: Record<number, RunStatus> = { 2: 'completed', 3: 'failed', 4: 'cancelled' };

/** Throws `NotFound` if there is no such run. With `listed`, a long answer is left out. */
export async function readStanding(client: Client, id: string, listed?: ExecutionInfo): Promise<Standing> {
  const status = ENDED_BY_ITSELF[Number(listed?.status)];
  const memo = listed && status && (await readMemo<RunMemo>(getConverter(client), listed, 'longhaul'));
  if (memo?.end && status) {
    const { steps, usd, error, interrupted, end } = memo;
    return { status, steps, usd, error, interrupted, ...end };
  }
  const reader = new RunReader(client, id);
  const snapshot = await reader.snapshot();
  const state = await reader.state(snapshot);
  const { step: steps, spend, tally, answer } = state;
  const { ending } = snapshot;
  const interrupted = listInterrupted(state, !!ending);
  return { status: runStatus(state, ending), steps, usd: spend.usd, error: ending?.error, interrupted, tally, answer };
}

/** Of an execution that has completed. */
export async function readAnswer(client: Client, { execution }: ExecutionInfo): Promise<Standing['answer']> {
  const handle = client.workflow.getHandle(execution?.workflowId ?? '', execution?.runId ?? undefined);
  const { text, output } = (await handle.result()) as RunResult;
  return { text, output };
}

/** The latest execution of each workflow that the search knows among these. */
export async function listLatest(client: Client, ids: string[]): Promise<Map<string, ExecutionInfo>> {
  const latest = new Map<string, ExecutionInfo>();
  for await (const info of listExecutions(client, `WorkflowId IN (${ids.map(quoted).join(', ')})`, 1000)) {
    const id = info.execution?.workflowId ?? '';
    if (millis(info.startTime) >= millis(latest.get(id)?.startTime)) latest.set(id, info);
  }
  return latest;
}
