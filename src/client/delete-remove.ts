/** Removes what a deletion has planned. */
import { dirname } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Client } from '@temporalio/client';
import pLimit from 'p-limit';
import { readBatch } from '../history/batch/stored.js';
import { readItems } from '../history/batch/items.js';
import { emptyWriteAheadLog, removeRefusedStarts } from '../embedded/server/database.js';
import { ignoreNotFound } from '../history/events.js';
import { describe } from '../history/live.js';
import type { ExecutionInfo } from '../history/payloads/decode.js';
import { toOwner } from '../history/payloads/directory-driver.js';
import { findAbandoned, findPayloadDirectory, removePayloads } from '../history/payloads/ownership.js';
import { markAsUsed } from '../history/payloads/used-ids.js';
import { listUnder } from './delete-plan.js';
import { ignoreUnreadable, isBatch, type Target, workflowId } from './delete-target.js';
import { findWorkspaceDir, type Link, retryRead } from './link.js';

/** What leads to the rest goes last, so that the same call finishes a deletion that was cut off. */
export async function remove(link: Link, targets: Target[], leftovers: string[]): Promise<void> {
  const { temporal } = link;
  const others = targets.flatMap((target) => target.others);
  const latest = targets.map((target) => target.latest);
  const all = [...others, ...latest];
  const batches = latest.filter(isBatch).map(workflowId);
  for (const id of batches) await markAsUsed(temporal, id);
  const rows = await findAbandoned(temporal, await listRows(temporal, batches));
  await removePayloads(temporal, rows, []);
  const ids = [...all.map(workflowId), ...leftovers];
  const { removeWorkspaces } = await import('../tools/workspace/create.js');
  const owners = [...ids, ...rows].map((id) => toOwner(temporal.options.namespace, id));
  await removeWorkspaces(findWorkspaceDir(link), owners);
  await removePayloads(temporal, ids, all);
  // On the embedded service the payloads are in the home, beside the database.
  const directory = findPayloadDirectory(temporal);
  if (directory) await removeRefusedStarts(dirname(directory), new Set(ids));
  await deleteExecutions(link, others);
  await deleteExecutions(
    link,
    latest.filter((info) => !isBatch(info)),
  );
  await deleteExecutions(link, latest.filter(isBatch));
  if (latest.length > 0) await awaitUnlisted(link, latest);
  if (directory) await emptyWriteAheadLog(dirname(directory));
  for (const target of targets) {
    if (await describe(temporal, target.id)) target.obstacle = 'was started again meanwhile';
  }
}

/** A row may have files and no run: its start was cut off, or its run has expired. */
async function listRows(client: Client, batches: string[]): Promise<string[]> {
  const ids: string[] = [];
  async function take(batch: string): Promise<void> {
    const { input } = (await readBatch(client, batch)) ?? {};
    for (const list of [input, input?.removed, input?.deleted]) {
      for await (const items of readItems(client, list ?? {})) ids.push(...items.map(({ id }) => id));
    }
  }
  // A batch that cannot be read is deleted all the same.
  for (const batch of batches) await take(batch).catch(ignoreUnreadable);
  return ids;
}

/** The server only promises to delete, so this waits until it has. */
async function deleteExecutions(link: Link, executions: ExecutionInfo[]): Promise<void> {
  const { workflowService, options } = link.temporal;
  await pLimit(8).map(executions, ({ execution: workflowExecution }) =>
    workflowService.deleteWorkflowExecution({ namespace: options.namespace, workflowExecution }).catch(ignoreNotFound),
  );
  await pLimit(8).map(executions, async (info) => {
    const find = () => describe(link.temporal, workflowId(info), info.execution?.runId ?? undefined);
    for (let pause = 20; await retryRead(link, link.closed, find); pause = Math.min(pause * 1.5, 500))
      await sleep(pause);
  });
}

/** The server's search forgets a moment later. If it is slow, the runs are gone all the same. */
async function awaitUnlisted({ temporal }: Link, executions: ExecutionInfo[]): Promise<void> {
  const last = executions.slice(-25);
  const gone = new Set(last.map(({ execution }) => execution?.runId));
  for (let tries = 0; tries < 20; tries++) {
    await sleep(150);
    if (!(await listUnder(temporal, last.map(workflowId))).some(({ execution }) => gone.has(execution?.runId))) return;
  }
}
