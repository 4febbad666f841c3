/** How many runs stand, with few requests: a search gives their memos, and history only what those lack. */
import { setTimeout as sleep } from 'node:timers/promises';
import type { Client } from '@temporalio/client';
import type { RunError } from '../common/errors.js';
import type { RunMemo, RunResult } from '../log/protocol.js';
import { runStatus, type RunStatus } from '../log/report.js';
import { type RunState, turnIsOver } from '../log/state.js';
import { millis } from './execution.js';
import { describe, type Description, getConverter, isOpen } from './live.js';
import { type ExecutionInfo, readMemo } from './payloads/decode.js';
import { RunReader, type Snapshot } from './reader.js';
import { listExecutions, quoted } from './search.js';

export interface Standing extends Pick<RunState, 'tally' | 'answer'> {
  status: RunStatus;
  steps: number;
  usd: number;
  error?: RunError;
}

/** A run that has ended takes longer to close only if no worker is there. */
const CLOSES_WITHIN_MS = 5000;

/** By Temporal's number for it. A run that was terminated has had no time to write its memo. */
const ENDED_BY_ITSELF: Record<number, RunStatus> = { 2: 'completed', 3: 'failed', 4: 'cancelled' };

/** Throws `NotFound` if there is no such run. With `listed`, a long answer is left out. */
export async function readStanding(client: Client, id: string, listed?: ExecutionInfo): Promise<Standing> {
  const status = ENDED_BY_ITSELF[Number(listed?.status)];
  const memo = listed && status && (await readMemo<RunMemo>(getConverter(client), listed, 'longhaul'));
  if (memo?.end && status) return { status, steps: memo.steps, usd: memo.usd, error: memo.error, ...memo.end };
  const { snapshot, state } = await readSettled(new RunReader(client, id));
  const { step: steps, spend, tally, answer } = state;
  const { ending } = snapshot;
  return { status: runStatus(state, ending), steps, usd: spend.usd, error: ending?.error, tally, answer };
}

/** A run tells its batch of its end just before it closes. This waits for that, so that the two agree. */
export async function readSettled(reader: RunReader): Promise<{ snapshot: Snapshot; state: RunState }> {
  for (const until = Date.now() + CLOSES_WITHIN_MS; ; await sleep(50)) {
    const snapshot = await reader.snapshot();
    const state = await reader.state(snapshot);
    if (Date.now() > until || !(await isClosing(reader.client, snapshot, state))) return { snapshot, state };
  }
}

/** Only an open run costs a read of its history. One that cannot be read is described as it is. */
export async function describeSettled(client: Client, id: string): Promise<Description | undefined> {
  const found = await describe(client, id);
  if (!found || !isOpen(found)) return found;
  return (await readSettled(new RunReader(client, id)).catch(() => undefined))?.snapshot.description ?? found;
}

async function isClosing(client: Client, { description, ending }: Snapshot, state: RunState): Promise<boolean> {
  if (ending || !state.batch) return false;
  if (turnIsOver(state) && !state.chat && !state.unverified) return true;
  return !!(await readMemo<RunMemo>(getConverter(client), description.workflowExecutionInfo ?? {}, 'longhaul'))?.end;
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
