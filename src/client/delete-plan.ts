/** Finds out what a deletion would remove, and changes nothing. */
import { setTimeout as sleep } from 'node:timers/promises';
import type { Client } from '@temporalio/client';
import pLimit from 'p-limit';
import { shellWord } from '../common/labels.js';
import { millis } from '../history/execution.js';
import { describe, isOpen } from '../history/live.js';
import type { ExecutionInfo } from '../history/payloads/decode.js';
import { findAbandoned } from '../history/payloads/ownership.js';
import { isMarkedAsUsed } from '../history/payloads/used-ids.js';
import { listExecutions, quoted } from '../history/search.js';
import { findBatch, POOL_SUFFIX } from '../history/released.js';
import { MESSAGE_BATCH_WORKFLOW } from '../jobs/message-batch.js';
import { RUN_WORKFLOW } from '../log/protocol.js';
import { toLauncherId } from '../log/schedule.js';
import { findForks } from './delete-forks.js';
import { type Kin, listAbove, readKin } from './delete-kin.js';
import { isBatch, readRunMemo, type Target, workflowId } from './delete-target.js';

const IDS_PER_QUERY = 25;
/** Gives the server's search time to learn of what has just started. */
const INDEX_LAG_MS = 300;

export interface Plan {
  targets: Target[];
  /** The ids that have no workflow, and have left files. */
  leftovers: string[];
  /** Each fork of a target, or of such a fork, with that target's id. */
  forks: Map<string, string>;
  /** The ids that are no targets because they are sub-agents', each with its top run's. */
  subagents: Map<string, string>;
}

const isRun = (info: ExecutionInfo | null | undefined) => info?.type?.name === RUN_WORKFLOW;
const cancelFirst = (id: string) => `is still open. Wait for its end, or: longhaul cancel ${shellWord(id)}`;

/** Ids of which nothing is left, or that ended after `endedBy`, are left out. */
export async function planDeletion(client: Client, ids: string[], endedBy = Infinity): Promise<Plan> {
  const open = async (some: Iterable<string>) =>
    (await pLimit(8).map(new Set(some), (id) => toTarget(client, id))).flat();
  const named = (await open(ids)).filter(({ latest }) => millis(latest.closeTime) <= endedBy);
  const leftovers = await findLeftovers(client, ids);
  if (named.length === 0) return { targets: [], leftovers, forks: new Map(), subagents: new Map() };
  await sleep(INDEX_LAG_MS);
  const listed = await listUnder(
    client,
    named.map(({ id }) => id),
  );
  const kin = await readKin(client, [...listed, ...named.map(({ latest }) => latest)]);
  const subagents = await findSubagents(client, named, kin);
  const targets = new Map(named.filter(({ id }) => !subagents.has(id)).map((target) => [target.id, target]));
  const batches = new Set(named.filter(({ latest }) => isBatch(latest)).map(({ id }) => id));
  const runs = listed
    .filter(isRun)
    .map(workflowId)
    .filter((id) => !kin.has(id));
  const batchRuns = (await open(batches.size > 0 ? runs.filter((id) => !targets.has(id)) : [])).filter(
    ({ batch = '' }) => batches.has(batch),
  );
  for (const run of batchRuns) {
    if (millis(run.latest.closeTime) > endedBy) run.obstacle = 'went on more recently';
    targets.set(run.id, run);
  }
  for (const info of listed) {
    const owners = [workflowId(info), ...listAbove(kin, workflowId(info))];
    const target = owners.map((id) => targets.get(id)).find(Boolean);
    if (target && info.execution?.runId !== target.latest.execution?.runId) target.others.push(info);
  }
  await findOpenParts(client, [...targets.values()]);
  const forks = await findForks(client, targets);
  for (const { id, batch = '', obstacle } of targets.values()) {
    const lender = targets.get(batch);
    if (lender && obstacle) lender.obstacle ??= `has the run ${id}, which ${obstacle}`;
  }
  // A batch that must stay keeps the runs that were chosen only as part of it.
  for (const { id, batch = '' } of batchRuns) if (targets.get(batch)?.obstacle) targets.delete(id);
  return { targets: [...targets.values()], leftovers, forks, subagents };
}

/** A sub-agent whose runs above have all expired stands alone. */
async function findSubagents(client: Client, named: Target[], kin: Kin): Promise<Plan['subagents']> {
  const subagents = new Map<string, string>();
  for (const { id } of named) {
    for (const above of listAbove(kin, id)) {
      if (isRun((await describe(client, above))?.workflowExecutionInfo)) subagents.set(id, above);
    }
  }
  return subagents;
}

async function findLeftovers(client: Client, ids: string[]): Promise<string[]> {
  // A schedule has no workflow under its launchers' id, and still needs the files there.
  const stored = await findAbandoned(
    client,
    ids.filter((id) => !id.startsWith(toLauncherId(''))),
  );
  const used = ids.filter((id) => isMarkedAsUsed(client, id));
  const gone = await pLimit(8).map(used, async (id) => ((await describe(client, id)) ? [] : id));
  return [...new Set([...stored, ...gone.flat()])];
}

async function toTarget(client: Client, id: string): Promise<Target[]> {
  const found = (await describe(client, id))?.workflowExecutionInfo;
  if (!found || !(isBatch(found) || isRun(found))) return [];
  const memo = await readRunMemo(client, found);
  const batch = findBatch(id, memo);
  const latest = found;
  return [
    { id, latest, others: [], title: memo?.title, batch, obstacle: latest.closeTime ? undefined : cancelFirst(id) },
  ];
}

async function isStillOpen(client: Client, id: string, runId?: string | null): Promise<boolean> {
  const description = await describe(client, id, runId ?? undefined);
  return description !== undefined && isOpen(description);
}

/** The executions with these ids or below them. On some databases the search ignores case, so callers match again. */
export async function listUnder(client: Client, ids: string[]): Promise<ExecutionInfo[]> {
  const found = new Map<unknown, ExecutionInfo>();
  const all = new Set(ids);
  const tops = ids.filter((id) => !id.includes('/') || !all.has(id.slice(0, id.lastIndexOf('/'))));
  while (tops.length > 0) {
    const terms = tops
      .splice(0, IDS_PER_QUERY)
      .map((id) => `WorkflowId = ${quoted(id)} OR WorkflowId STARTS_WITH ${quoted(`${id}/`)}`);
    for await (const info of listExecutions(client, terms.join(' OR '))) found.set(info.execution?.runId, info);
  }
  return [...found.values()];
}

async function findOpenParts(client: Client, targets: Target[]): Promise<void> {
  await pLimit(8).map(targets, async (target) => {
    for (const info of target.others.filter((other) => !other.closeTime && isRun(other))) {
      if (await isStillOpen(client, workflowId(info), info.execution?.runId))
        target.obstacle ??= `has the sub-agent ${workflowId(info)}, which ${cancelFirst(workflowId(info))}`;
    }
    for (const info of target.others) {
      if (await isStillOut(client, info))
        target.obstacle ??=
          'has a message batch that has not ended yet. Try again in a few minutes, with a worker whose API key is valid.';
    }
    // An open batch could start the run again.
    if (target.batch && (await isStillOpen(client, target.batch)))
      target.obstacle ??= `is in the batch ${target.batch}, which ${cancelFirst(target.batch)}`;
  });
}

/** Deleting its workflow now would leave a message batch to run on, and be billed. None lasts over a day. */
async function isStillOut(client: Client, info: ExecutionInfo): Promise<boolean> {
  if (info.type?.name !== MESSAGE_BATCH_WORKFLOW || info.closeTime) return false;
  const latest = (await describe(client, workflowId(info)))?.workflowExecutionInfo;
  const isRecent = Date.now() - millis(info.startTime) < 86_400_000;
  // In format 2, the workflow stays open after the end if a reply was not taken.
  const hasEnded = POOL_SUFFIX.test(workflowId(info)) && latest?.memo?.fields?.longhaulMessageBatch;
  return !!latest && isRecent && !latest.closeTime && !hasEnded;
}
