import { resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { isGrpcServiceError, ScheduleAlreadyRunning, type ScheduleSpec } from '@temporalio/client';
import { BatchHandle } from './batch/handle.js';
import { causeChain, errorMessage, explain, UsageError } from '../common/errors.js';
import { ignoreNotFound } from '../history/events.js';
import { describe, isOpen } from '../history/live.js';
import { whileOpen } from '../history/start.js';
import { FORMAT } from '../log/format.js';
import type { RunStatus } from '../log/report.js';
import {
  LAUNCHER_WORKFLOW,
  type LaunchResult,
  type LaunchTask,
  readFiringTime,
  toLaunchedId,
  toLauncherId,
} from '../log/schedule.js';
import { checkJob, type Job } from './job.js';
import type { Link } from './link.js';
import { findRunsFailed, type RunSummary } from './list.js';
import { RunHandle } from './run-handle.js';
import { deleteFailedLaunches, listNames, MEMO, readEach, readSchedule, type Timetable } from './schedule-store.js';

const INVALID_ARGUMENT = 3;
const UPCOMING = 5;

/** Its library is large, and most clients read no schedule. */
const loadCron = () => import('./cron/index.js');

export interface ScheduleOptions extends Job {
  /** The five fields of crontab, or a form such as `@daily` or `@every 2h`. */
  cron: string;
  /** Such as `Europe/Istanbul`. Default: this machine's. */
  timeZone?: string;
}

export interface ScheduleSummary extends Partial<Timetable> {
  name: string;
  job?: Job;
  paused?: boolean;
  /** In ISO 8601. */
  nextAt?: string;
  /** The next few times, from `nextAt` on. */
  upcoming?: string[];
  /** It is `starting` until a worker has started it. One that could not be started has `failed`, and is no run. */
  latest?: { status: RunStatus | 'starting' } & Pick<RunSummary, 'id' | 'error' | 'counts' | 'interrupted'>;
  /** Why no more is known of it, such as a missing encryption key. */
  unreadable?: string;
}

export interface AddedSchedule extends ScheduleSummary {
  /** What may surprise about its times or its table, such as a time that the clocks skip. */
  notices: string[];
}

export async function addSchedule(link: Link, name: string, options: ScheduleOptions): Promise<AddedSchedule> {
  const { cron, timeZone = Intl.DateTimeFormat().resolvedOptions().timeZone, ...given } = options;
  if (typeof name !== 'string' || !/^[\p{L}\p{N}][\p{L}\p{N}\p{M}_.-]{0,99}$/u.test(name)) {
    throw new UsageError(
      `${JSON.stringify(name)} cannot name a schedule. Use up to 100 letters, digits, "_", "." or "-".`,
    );
  }
  const timetable = { cron, timeZone };
  if (typeof cron !== 'string') throw refuseTimetable(timetable, 'the cron is missing');
  const { spec, notices } = await readTimetable(timetable);
  // The worker reads the files, and has a working directory of its own.
  const job = { ...given, each: given.each && resolve(given.each), attach: given.attach?.map((path) => resolve(path)) };
  const notes = await checkJob(link, name, job);
  await create(link, name, spec, { ...timetable, job });
  const added = await summarise(link, name);
  if (!added?.nextAt) {
    await removeSchedule(link, name);
    throw refuseTimetable(timetable, 'that time never comes');
  }
  // The server's list learns of it a moment later.
  for (let tries = 0; tries < 50 && !(await listNames(link.temporal)).includes(name); tries++) await sleep(100);
  return { ...added, notices: [...notices, ...notes] };
}

async function readTimetable(timetable: Timetable) {
  const { toSpec } = await loadCron();
  try {
    return toSpec(timetable);
  } catch (error) {
    throw refuseTimetable(timetable, errorMessage(error));
  }
}

async function create(
  { temporal, taskQueue }: Link,
  name: string,
  spec: ScheduleSpec,
  stored: Timetable & { job: Job },
): Promise<void> {
  try {
    await temporal.schedule.create({
      scheduleId: name,
      spec,
      memo: { [MEMO]: { ...stored, format: FORMAT } },
      // The times that were missed all fall due at once, so the first starts and the rest are skipped.
      policies: { overlap: 'SKIP', catchupWindow: '365 days' },
      action: {
        type: 'startWorkflow',
        workflowType: LAUNCHER_WORKFLOW,
        workflowId: toLauncherId(name),
        taskQueue,
        args: [{ schedule: name } satisfies LaunchTask],
      },
    });
  } catch (error) {
    if (error instanceof ScheduleAlreadyRunning) {
      const message = `There is a schedule ${name} already. Choose another name, or first: longhaul schedule remove ${name}`;
      throw new UsageError(message, { code: 'AlreadyExists' });
    }
    // The SDK turns the server's refusal of an interval or a zone into a TypeError.
    if (error instanceof TypeError) throw refuseTimetable(stored, error.message);
    const refusal = causeChain(error).find(isGrpcServiceError);
    throw Number(refusal?.code) === INVALID_ARGUMENT
      ? new UsageError(`Temporal refused the schedule: ${refusal?.details}`)
      : error;
  }
}

const refuseTimetable = ({ cron, timeZone }: Timetable, why: string) =>
  new UsageError(
    `Cannot schedule ${JSON.stringify(cron)} in the time zone ${timeZone}: ${why}. ` +
      'Give a cron such as "0 7 * * *" or "@every 2h", and a time zone such as Europe/Istanbul.',
  );

export const listSchedules = (link: Link): Promise<ScheduleSummary[]> =>
  readEach(link.temporal, (name) => summarise(link, name));

/** It reads no payload, so it works on a schedule that is unreadable. */
export async function removeSchedule({ temporal }: Link, name: string): Promise<void> {
  const { schedule, info } = await temporal.workflowService
    .describeSchedule({ namespace: temporal.options.namespace, scheduleId: name })
    .catch((error: unknown) => ignoreNotFound(error) ?? { schedule: undefined, info: undefined });
  if (schedule?.action?.startWorkflow?.workflowType?.name !== LAUNCHER_WORKFLOW) {
    const message = `There is no schedule ${JSON.stringify(name)}. See: longhaul schedule list`;
    throw new UsageError(message, { code: 'NotFound' });
  }
  await temporal.schedule.getHandle(name).delete();
  // A launcher that waits for a worker would start the job of a later schedule with this name.
  for (const { workflowId } of info?.runningWorkflows ?? []) {
    await whileOpen(temporal.workflow.getHandle(workflowId ?? '').terminate('Its schedule was removed.'));
  }
  await deleteFailedLaunches(temporal, name);
}

async function summarise(link: Link, name: string): Promise<ScheduleSummary | undefined> {
  const found = await readSchedule(link.temporal, name);
  if (!found) return undefined;
  const { cron, timeZone, job, paused, info } = found;
  const launcher = info.recentActions.at(-1)?.action.workflow.workflowId;
  const { findDueTime } = await loadCron();
  const dueAt = (firedAt: Date | number) => findDueTime(found, Number(firedAt));
  // Of two firings for one due time, the second starts nothing.
  const seen = new Set(info.recentActions.map(({ scheduledAt }) => dueAt(scheduledAt)));
  const starts = paused ? [] : info.nextActionTimes.filter((at) => !seen.has(dueAt(at)) && seen.add(dueAt(at)));
  const upcoming = starts.slice(0, UPCOMING).map((at) => at.toISOString());
  return {
    name,
    cron,
    timeZone,
    job,
    paused,
    nextAt: upcoming[0],
    upcoming,
    latest: launcher
      ? await readLatest(link, launcher, toLaunchedId(name, dueAt(readFiringTime(launcher))), job)
      : undefined,
  };
}

async function readRun(link: Link, id: string): Promise<ScheduleSummary['latest']> {
  const { status, error, interrupted } = await new RunHandle(link, id).report({ lastSteps: 0 });
  return { id, status, error, interrupted };
}

async function readBatch(link: Link, id: string): Promise<ScheduleSummary['latest']> {
  const { status, error, counts, interrupted } = await new BatchHandle(link, id).progress();
  return { id, status, error: error ?? findRunsFailed(status, counts), counts, interrupted };
}

async function readLatest(link: Link, launcherId: string, id: string, job: Job): Promise<ScheduleSummary['latest']> {
  if (await describe(link.temporal, id)) return job.each === undefined ? readRun(link, id) : readBatch(link, id);
  const launcher = await describe(link.temporal, launcherId);
  if (!launcher) return undefined;
  if (isOpen(launcher)) return { id, status: 'starting' };
  const { error } = (await link.temporal.workflow
    .getHandle(launcherId)
    .result()
    .catch((thrown: unknown) => ({ error: { type: 'Internal', message: explain(thrown) } }))) as LaunchResult;
  // Without an error, the run has been deleted since.
  return error && { id, status: 'failed', error };
}
