/** Which workflows go with which run or batch. An id proves nothing, since a user may choose any. */
import type { Client } from '@temporalio/client';
import { getConverter } from '../history/live.js';
import { type ExecutionInfo, readMemo } from '../history/payloads/decode.js';
import { guessAncestors, guessOwner } from '../history/released.js';
import { isOldFormat } from '../log/format.js';
import { OWNER_MEMO, RUN_WORKFLOW } from '../log/protocol.js';
import { readRunMemo, workflowId } from './delete-target.js';

/** For each sub-agent, ledger, message batch and end hook, the ids above it, nearest first. */
export type Kin = Map<string, string[]>;

/** Any execution counts, because a sub-agent that goes on with a budget of its own has no parent in its later ones. */
export async function readKin(client: Client, executions: ExecutionInfo[]): Promise<Kin> {
  const kin: Kin = new Map();
  for (const info of executions) {
    const owners = await readOwners(client, info);
    if (owners.length > 0) kin.set(workflowId(info), owners);
  }
  return kin;
}

async function readOwners(client: Client, info: ExecutionInfo): Promise<string[]> {
  if (info.type?.name !== RUN_WORKFLOW) {
    const stored = await readMemo<string>(getConverter(client), info, OWNER_MEMO).catch(() => undefined);
    return [stored ?? guessOwner(info) ?? []].flat();
  }
  const { format, batch, parent, top } = (await readRunMemo(client, info)) ?? {};
  if (parent && top) return [parent, top];
  return isOldFormat({ format }) && (parent ?? !batch) ? guessAncestors(workflowId(info)) : [];
}

/** All the ids above this one, nearest first. */
export function listAbove(kin: Kin, id: string): string[] {
  const above = new Set(kin.get(id));
  for (const owner of above) for (const next of kin.get(owner) ?? []) above.add(next);
  return [...above];
}
