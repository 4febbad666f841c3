/** Which requests of its own runs a caller may decide. */
import type { Client } from '@temporalio/client';
import { toEntries } from '../history/lineage.js';
import { describe } from '../history/live.js';
import { RunReader } from '../history/reader.js';
import { findEarlyCall, isExternal } from '../log/approvals.js';
import type { Asked } from '../log/entries.js';
import type { Caller } from './caller.js';
import { HttpError } from './errors.js';

/** A request without a reason is for an answer. */
export type Decidable = Pick<Asked, 'tool'> & Partial<Pick<Asked, 'reason'>>;

export function mayDecide({ approves }: Caller, { tool, reason = 'external' }: Decidable): boolean {
  if (tool === 'ask_user' && isExternal({ reason })) return true;
  return typeof approves === 'object' ? approves.includes(tool) : approves === true;
}

export function checkMayDecide(caller: Caller, request: Decidable): void {
  if (mayDecide(caller, request)) return;
  throw new HttpError(403, 'Forbidden', `Somebody else has to decide on this call of ${request.tool}.`);
}

/** An id that names no request yet is refused too, since any tool's request could take it a moment later. */
export async function checkMayDecideOn(temporal: Client, caller: Caller, runId: string, callId: string): Promise<void> {
  if (caller.approves === true) return;
  const reader = new RunReader(temporal, runId);
  const open = await findOpen(reader, callId);
  for (const request of open) checkMayDecide(caller, request);
  if (open.length > 0) return;

  const entries = toEntries(await reader.log((await reader.snapshot()).current));
  const past = entries.filter((entry) => entry.type === 'asked').findLast((entry) => entry.callId === callId);
  if (!past) throw new HttpError(404, 'NotFound', 'The run has no request with this callId.');
  checkMayDecide(caller, past);
  throw new HttpError(409, 'AlreadyDecided', 'This request is already decided, or has expired.');
}

/** All that a decision under this id could reach. An answer may come early, and also finds a sub-agent's call. */
async function findOpen(reader: RunReader, callId: string): Promise<Decidable[]> {
  const state = await reader.state(await reader.snapshot());
  const requests = state.requests.filter((request) => request.callId === callId && !request.decision);
  const early = findEarlyCall(state, callId);
  const found: Decidable[] = [...requests, ...(early ? [{ tool: early.name }] : [])];
  // A sub-agent is looked into only for an answer that nothing here takes.
  if (early ?? requests.some(isExternal)) return found;
  for (const { phase } of state.calls) {
    if (phase?.type !== 'delegated' || !(await describe(reader.client, phase.child))) continue;
    const below = await findOpen(new RunReader(reader.client, phase.child), callId);
    found.push(...below.filter(({ reason = 'external' }) => isExternal({ reason })));
  }
  return found;
}
