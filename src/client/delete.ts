import type { Duration } from '@temporalio/common/time';
import { UsageError } from '../common/errors.js';
import { shellWord } from '../common/labels.js';
import { checkOptions, is, type Shape } from '../common/options.js';
import { readDuration } from '../common/time.js';
import { listUnfinishedStarts } from '../history/payloads/starts.js';
import { unmarkAsUsed } from '../history/payloads/used-ids.js';
import { hasLabels } from '../log/labels.js';
import { type Plan, planDeletion } from './delete-plan.js';
import { recountBatches } from './delete-recount.js';
import { remove } from './delete-remove.js';
import { checkLabels, type Link } from './link.js';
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

const OPTIONS: Shape<DeleteOptions> = {
  ids: is.listOf(is.string),
  labels: is.object,
  olderThan: is.duration,
  confirm: is.function,
};

export async function deleteRuns(link: Link, options: DeleteOptions = {}): Promise<Deletion> {
  checkOptions('delete()', options, OPTIONS);
  const { ids } = options;
  if (!ids) return deleteMatching(link, options);
  if (options.labels || options.olderThan !== undefined) throw new UsageError('Give either a list of ids or a filter.');
  return deleteByIds(link, ids, options.confirm);
}

async function deleteByIds(link: Link, ids: string[], confirm: DeleteOptions['confirm']): Promise<Deletion> {
  const deletion = await carryOut(link, confirm, async (chosen = ids) => {
    const plan = await planDeletion(link.temporal, chosen);
    const [subagent, top] = [...plan.subagents][0] ?? [];
    if (top) {
      throw new UsageError(`${subagent} is a sub-agent, and goes with its top run: longhaul delete ${shellWord(top)}`);
    }
    const known = new Set([...plan.targets.map(({ id }) => id), ...plan.leftovers]);
    const unknown = chosen.find((id) => !known.has(id));
    if (unknown !== undefined) {
      const message = `There is no run with the id ${JSON.stringify(unknown)}. See the runs with: longhaul list`;
      throw new UsageError(message, { code: 'NotFound' });
    }
    const held = plan.targets.find(({ obstacle }) => obstacle);
    if (held) throw new UsageError(`Nothing was deleted: ${held.id} ${held.obstacle}`, { code: 'StillOpen' });
    return plan;
  });
  // Whoever names a batch means to forget it. After a filter, its id stays taken.
  const deleted = new Set(deletion.deleted);
  for (const id of ids) if (deleted.has(id)) await unmarkAsUsed(link.temporal, id);
  return deletion;
}

async function deleteMatching(link: Link, options: DeleteOptions): Promise<Deletion> {
  const { labels, olderThan, confirm } = options;
  const values = Object.values(labels ?? {});
  const isEmpty = labels ? values.length === 0 : olderThan === undefined;
  // A filter that was dropped by mistake would delete more than was meant.
  if (isEmpty || values.some((value) => typeof value !== 'string')) {
    throw new UsageError("Say which runs to delete, with only these: { labels: { KEY: 'VALUE' }, olderThan: '30d' }.");
  }
  const endedBy = olderThan === undefined ? Infinity : Date.now() - toMilliseconds(olderThan);
  checkLabels(labels);
  // The index of labels lacks runs from before the service had it, and a deletion must miss none.
  const runs = (await listRuns(link, { limit: Infinity }))
    .filter((run) => hasLabels(run.labels, labels))
    .filter(({ endedAt }) => olderThan === undefined || Date.parse(endedAt ?? '') <= endedBy);
  const starts = (await listUnfinishedStarts(link.temporal)).filter(
    (start) => hasLabels(start.labels, labels) && start.at <= endedBy,
  );
  const ids = [...runs, ...starts].map(({ id }) => id);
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
    plan.leftovers = plan.leftovers.filter((id) => agreed.has(id));
  }
  const doomed = plan.targets.filter(({ obstacle }) => !obstacle);
  if (doomed.length + plan.leftovers.length > 0) await remove(link, doomed, plan.leftovers);
  await recountBatches(link, doomed);
  return summarise(plan);
}

function summarise({ targets, leftovers, forks }: Plan): Deletion {
  const deleted = new Set(targets.filter(({ obstacle }) => !obstacle).map(({ id }) => id));
  return {
    deleted: [...deleted, ...leftovers],
    open: targets.filter(({ obstacle }) => obstacle).map(({ id }) => id),
    forks: [...forks].filter(([fork, origin]) => deleted.has(origin) && !deleted.has(fork)).map(([fork]) => fork),
  };
}
