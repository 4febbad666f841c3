/** Reads the workflows that follow a job's message batches. */
import type { Client } from '@temporalio/client';
import pLimit from 'p-limit';
import type { Collected, LedgerMemo, MessageBatchMemo, Submission, Tracked } from '../jobs/message-batch.js';
import { ledgerOf } from '../jobs/protocol.js';
import type { RunState } from '../log/state.js';
import { readInput } from './input.js';
import { describe, getConverter, isTransient } from './live.js';
import { readMemo } from './payloads/decode.js';
import { RunReader, type Snapshot } from './reader.js';

export const readSubmission = (client: Client, tracker: string): Promise<Submission | undefined> =>
  readInput<Submission>(client, { workflowId: tracker });

export async function readTrackerMemo(client: Client, tracker: string): Promise<MessageBatchMemo | undefined> {
  const info = (await describe(client, tracker))?.workflowExecutionInfo;
  return info ? readMemo<MessageBatchMemo>(getConverter(client), info, 'longhaulMessageBatch') : undefined;
}

/** A tracker sets its cost in its memo before it signals, so one that gives nothing here will still tell its ledger. */
export async function readCollected(client: Client, tracker: string): Promise<Collected | undefined> {
  const hasEnded = (await readTrackerMemo(client, tracker))?.usd !== undefined;
  return hasEnded ? ((await client.workflow.getHandle(tracker).result()) as Collected) : undefined;
}

/** The message batches of this run's job, the latest first. */
async function listTracked(client: Client, { id, input: { batch, parent } }: Snapshot['current']): Promise<Tracked[]> {
  const ledger = batch ?? parent?.batch ?? ledgerOf(parent?.top ?? id);
  const info = (await describe(client, ledger))?.workflowExecutionInfo ?? {};
  const read = (key: string) => readMemo<LedgerMemo>(getConverter(client), info, key);
  return (((await read('longhaulBatch')) ?? (await read('longhaulLedger')))?.tracked ?? []).toReversed();
}

/** The workflow that follows this request of the run, once that has left. */
export async function findTracker(
  client: Client,
  { current }: Pick<Snapshot, 'current'>,
  request: string,
): Promise<string | undefined> {
  for (const { tracker } of await listTracked(client, current)) {
    if ((await readSubmission(client, tracker))?.requests.some(({ id }) => id === request)) return tracker;
  }
  return undefined;
}

/** Nothing if the run has taken the reply to that request, or is gone. */
export async function findAwaiting(client: Client, run: string, id: string): Promise<'open' | 'stopped' | undefined> {
  const reader = new RunReader(client, run);
  try {
    const snapshot = await reader.snapshot();
    if ((await reader.state(snapshot)).pooled?.id !== id) return undefined;
    return snapshot.ending ? 'stopped' : 'open';
  } catch (error) {
    if (isTransient(error)) throw error;
    return undefined;
  }
}

/** What message batches have billed for replies that a run or its sub-agents stopped before taking. No log has it. */
export async function sumUntakenUsd(client: Client, { current, ending }: Snapshot, state: RunState): Promise<number> {
  if (!ending || !(state.pooled ?? state.calls.some(({ subagent }) => subagent))) return 0;
  let usd = 0;
  for (const { tracker } of await listTracked(client, current)) {
    const { requests = [] } = (await readSubmission(client, tracker)) ?? {};
    const own = requests.filter(({ run, top }) => run === current.id || top === current.id);
    const { costs = {} } = (own.length > 0 && (await readCollected(client, tracker))) || {};
    await pLimit(8).map(own, async ({ run, id }) => {
      if (costs[id] && (await findAwaiting(client, run, id))) usd += costs[id];
    });
  }
  return usd;
}

/** What a message batch has billed for that request of the run. */
export async function readUntakenUsd(client: Client, current: Snapshot['current'], request: string): Promise<number> {
  const tracker = await findTracker(client, { current }, request);
  return (tracker && (await readCollected(client, tracker))?.costs[request]) || 0;
}
