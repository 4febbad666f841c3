/** What a parent learns from its sub-agent's log. That is complete however the sub-agent has stopped. */
import type { Client } from '@temporalio/client';
import { listKeyChanges } from '../calls/keys.js';
import { isUnknownRun, RunReader } from '../history/reader.js';
import { toSubagentTotals } from '../log/calls.js';
import type { Result } from '../log/entries.js';
import type { HeldKeys } from '../log/input.js';
import { addMarks } from '../log/marks.js';

export async function readSubagent(
  client: Client,
  id: string,
  given: HeldKeys | undefined,
): Promise<Pick<Result, 'repeats' | 'subagent'>> {
  const reader = new RunReader(client, id);
  const snapshot = await reader.snapshot().catch((error: unknown) => {
    if (!isUnknownRun(error)) throw error;
  });
  const state = snapshot && (await reader.state(snapshot));
  if (!state?.key) return {};
  const [repeats, totals] = [listKeyChanges(state, given), toSubagentTotals(state, true)];
  for (const call of state.calls) {
    const below = call.subagent ? await readSubagent(client, call.subagent, state.offeredKeys) : {};
    repeats.push(...(below.repeats ?? []));
    totals.marks = addMarks(totals.marks, below.subagent?.marks);
    if (below.subagent?.isInterrupted) totals.isInterrupted = true;
  }
  return { subagent: totals, ...(repeats.length > 0 && { repeats }) };
}
