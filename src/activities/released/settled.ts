import { setTimeout as sleep } from 'node:timers/promises';
import type { Client } from '@temporalio/client';
import { describe, type Description, getConverter, isOpen } from '../../history/live.js';
import { readMemo } from '../../history/payloads/decode.js';
import { RunReader, type Snapshot } from '../../history/reader.js';
import type { RunMemo } from '../../log/protocol.js';
import { type RunState, turnIsOver } from '../../log/state.js';

/** A run that has ended takes longer to close only if no worker is there. */
const CLOSES_WITHIN_MS = 5000;

/** A run tells its batch of its end just before it closes. This waits for that, so that the two agree. */
async function readSettled(reader: RunReader): Promise<{ snapshot: Snapshot; state: RunState }> {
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
