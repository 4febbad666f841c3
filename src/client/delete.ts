import { dirname } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Duration } from '@temporalio/common/time';
import pLimit from 'p-limit';
import { UsageError } from '../common/errors.js';
import { readDuration } from '../common/time.js';
import { emptyWriteAheadLog } from '../embedded/server/database.js';
import { ignoreNotFound } from '../history/events.js';
import { describe } from '../history/live.js';
import type { ExecutionInfo } from '../history/payloads/decode.js';
import { toOwner } from '../history/payloads/directory-driver.js';
import { findPayloadDirectory, removePayloads } from '../history/payloads/ownership.js';
import { hasLabels } from '../log/labels.js';
import { listUnder, type Plan, planDeletion } from './delete-plan.js';
import { isBatch, type Target, workflowId } from './delete-target.js';
import { checkLabels, findWorkspaceDir, type Link, retryRead } from './link.js';
import { listRuns } from './list.js';
import { findSchedules } from './schedule-store.js';

/** A run must match all that is given. */
export interface DeleteOptions {
  /** These runs or batches, in place of a filter. If one is unknown or open, none is deleted. */
  ids?: string[];
  labels?: Record<string, string>;
  /** The time since the run ended, such as `'30d'`. */
  olderThan?: Duration;
  /** Is shown what would go. Unless it answers `true`, nothing does. */
  confirm?: (deletion: Deletion) => boolean | Promise<boolean>;
}

export interface Deletion {
  /** Runs and batches. Their sub-agents went with them. */
  deleted: string[];
  /** These match but stay, because they are open or something open needs them. */
  open: string[];
  /** These stay, and hold a copy of a run that was deleted. */
  forks: string[];
  /** The names of the schedules that have the filter's labels, if there are any. They go on starting runs. */
  schedules?: string[];
}

export async function deleteRuns(link: Link, { ids, ...options }: DeleteOptions = {}): Promise<Deletion> {
  if (!ids) return deleteMatching(link, options);
  if (!Array.isArray(ids) || options.labels || options.olderThan !== undefined)
    throw new UsageError('Give either a list of ids or a filter.');
  return deleteByIds(link, ids, options.confirm);
}

function deleteByIds(link: Link, ids: string[], confirm: DeleteOptions['confirm']): Promise<Deletion> {
  return carryOut(link, confirm, async (chosen = ids) => {
    const plan = await planDeletion(link.temporal, chosen);
    const known = new Set(plan.targets.map(({ id }) => id));
    const unknown = chosen.find((id) => !known.has(id));
    if (unknown !== undefined) {
      const message = `There is no run with the id ${JSON.stringify(unknown)}. See the runs with: longhaul list`;
      throw new UsageError(message, { code: 'NotFound' });
    }
    const held = plan.targets.find(({ obstacle }) => obstacle);
    if (held) throw new UsageError(`Nothing was deleted: ${held.id} ${held.obstacle}`, { code: 'StillOpen' });
    return plan;
  });
}

async function deleteMatching(link: Link, options: DeleteOptions): Promise<Deletion> {
  const { labels, olderThan, confirm, ...unknown } = options;
  const values = Object.values(labels ?? {});
  const isEmpty = labels ? values.length === 0 : olderThan === undefined;
  // A filter that was dropped by mistake would delete more than was meant.
  if (isEmpty || values.some((value) => typeof value !== 'string') || Object.keys(unknown).length > 0) {
    throw new UsageError("Say which runs to delete, with only these: { labels: { KEY: 'VALUE' }, olderThan: '30d' }.");
  }
  const endedBy = olderThan === undefined ? Infinity : Date.now() - toMilliseconds(olderThan);
  checkLabels(labels);
  // The index of labels lacks runs from before the service had it, and a deletion must miss none.
  const ids = (await listRuns(link, { limit: Infinity }))
    .filter((run) => hasLabels(run.labels, labels))
    .filter(({ endedAt }) => olderThan === undefined || Date.parse(endedAt ?? '') <= endedBy)
    .map(({ id }) => id);
  const schedules = labels ? await findSchedules(link, labels) : [];
  const deletion = await carryOut(link, confirm, (chosen = ids) => planDeletion(link.temporal, chosen, endedBy));
  return schedules.length > 0 ? { ...deletion, schedules } : deletion;
}

function toMilliseconds(age: Duration): number {
  const ms = readDuration(age) ?? -1;
  if (ms >= 0) return ms;
  throw new UsageError(`${JSON.stringify(age)} is not an age. Give a number and a unit, such as 30d or 12h.`);
}

async function carryOut(link: Link, confirm: DeleteOptions['confirm'], makePlan: (ids?: string[]) => Promise<Plan>) {
  let plan = await makePlan();
  if (confirm) {
    const proposed = summarise(plan);
    if (!(await confirm(proposed))) return { deleted: [], open: proposed.open, forks: [] };
    // A run may have gone on, or been forked, while the question was open.
    plan = await makePlan([...proposed.deleted, ...proposed.open]);
    const agreed = new Set(proposed.deleted);
    for (const target of plan.targets) if (!agreed.has(target.id)) target.obstacle ??= 'was not confirmed';
  }
  const doomed = plan.targets.filter(({ obstacle }) => !obstacle);
  if (doomed.length > 0) await remove(link, doomed);
  return summarise(plan);
}

function summarise({ targets, forks }: Plan): Deletion {
  const deleted = new Set(targets.filter(({ obstacle }) => !obstacle).map(({ id }) => id));
  return {
    deleted: [...deleted],
    open: targets.filter(({ obstacle }) => obstacle).map(({ id }) => id),
    forks: [...forks].filter(([fork, origin]) => deleted.has(origin) && !deleted.has(fork)).map(([fork]) => fork),
  };
}

/** What leads to the rest goes last, so that the same call finishes a deletion that was cut off. */
async function remove(link: Link, targets: Target[]): Promise<void> {
  const others = targets.flatMap((target) => target.others);
  const latest = targets.map((target) => target.latest);
  const all = [...others, ...latest];
  await removePayloads(link.temporal, all.map(workflowId), all);
  const { removeWorkspaces } = await import('../tools/workspace/create.js');
  const owners = all.map((info) => toOwner(link.temporal.options.namespace, workflowId(info)));
  await removeWorkspaces(findWorkspaceDir(link), owners);
  await deleteExecutions(link, others);
  await deleteExecutions(
    link,
    latest.filter((info) => !isBatch(info)),
  );
  await deleteExecutions(link, latest.filter(isBatch));
  await awaitUnlisted(link, latest);
  // On the embedded service the payloads are in the home, beside the database.
  const directory = findPayloadDirectory(link.temporal);
  if (directory) await emptyWriteAheadLog(dirname(directory));
  for (const target of targets) {
    if (await describe(link.temporal, target.id)) target.obstacle = 'was started again meanwhile';
  }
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
