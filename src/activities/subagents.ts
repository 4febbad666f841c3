/** What a parent learns from its sub-agent's log. That is complete however the sub-agent has stopped. */
import type { Client } from '@temporalio/client';
import { listKeyChanges } from '../calls/keys.js';
import { isUnknownRun, RunReader } from '../history/reader.js';
import type { KeyChange } from '../log/entries.js';
import type { HeldKeys } from '../log/input.js';

export async function readKeyChanges(client: Client, id: string, given: HeldKeys | undefined): Promise<KeyChange[]> {
  const reader = new RunReader(client, id);
  const snapshot = await reader.snapshot().catch((error: unknown) => {
    if (!isUnknownRun(error)) throw error;
  });
  const state = snapshot && (await reader.state(snapshot));
  if (!state?.key) return [];
  const changes = listKeyChanges(state, given);
  for (const { subagent } of state.calls) {
    if (subagent) changes.push(...(await readKeyChanges(client, subagent, state.offeredKeys)));
  }
  return changes;
}
