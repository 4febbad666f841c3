/** Reads what the Temporal service keeps of longhaul's schedules. */
import { type Client, ScheduleNotFoundError } from '@temporalio/client';
import pLimit from 'p-limit';
import { errorMessage } from '../common/errors.js';
import { isTransient } from '../history/live.js';
import { checkFormat, type Versioned } from '../log/format.js';
import { hasLabels, type Labels } from '../log/labels.js';
import { LAUNCHER_WORKFLOW } from '../log/schedule.js';
import type { Job } from './job.js';
import type { Link } from './link.js';

export const MEMO = 'longhaulSchedule';

export interface Timetable {
  cron: string;
  timeZone: string;
}

export async function readSchedule(temporal: Client, name: string) {
  try {
    const { memo, info, state } = await temporal.schedule.getHandle(name).describe();
    const stored = memo?.[MEMO] as (Timetable & Versioned & { job: Job }) | undefined;
    checkFormat(stored ?? {});
    return stored && { ...stored, name, info, paused: state.paused };
  } catch (error) {
    if (error instanceof ScheduleNotFoundError) return undefined;
    throw error;
  }
}

/** The SDK's own list decodes memos, and so fails as a whole on one that it cannot read. */
export async function listNames({ workflowService, options: { namespace } }: Client): Promise<string[]> {
  const names: string[] = [];
  let nextPageToken: Uint8Array | undefined;
  do {
    const page = await workflowService.listSchedules({ namespace, nextPageToken });
    const ours = page.schedules.filter(({ info }) => info?.workflowType?.name === LAUNCHER_WORKFLOW);
    names.push(...ours.map(({ scheduleId }) => scheduleId ?? ''));
    nextPageToken = page.nextPageToken;
  } while (nextPageToken.length > 0);
  return names;
}

/** Reads every schedule, in the order of their names. One that cannot be read does not hide the others. */
export async function readEach<T>(temporal: Client, read: (name: string) => Promise<T | undefined>) {
  const found = await pLimit(8).map((await listNames(temporal)).toSorted(), (name) =>
    read(name).catch((error: unknown) => {
      if (isTransient(error)) throw error;
      return { name, unreadable: errorMessage(error) };
    }),
  );
  return found.filter((schedule) => schedule !== undefined);
}

/** The names of those with these labels. One that cannot be read matches nothing, as such a run does. */
export async function findSchedules({ temporal }: Link, labels: Labels): Promise<string[]> {
  const schedules = await readEach(temporal, (name) => readSchedule(temporal, name));
  return schedules.filter((each) => 'job' in each && hasLabels(each.job.labels, labels)).map(({ name }) => name);
}
