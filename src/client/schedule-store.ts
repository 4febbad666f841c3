/** What the Temporal service keeps of longhaul's schedules. */
import { type Client, ScheduleNotFoundError } from '@temporalio/client';
import pLimit from 'p-limit';
import { errorMessage } from '../common/errors.js';
import { ignoreNotFound } from '../history/events.js';
import { describe, isTransient } from '../history/live.js';
import { removePayloads } from '../history/payloads/ownership.js';
import { listExecutions, quoted } from '../history/search.js';
import { END_WORKFLOW } from '../log/end.js';
import { checkFormat, type Versioned } from '../log/format.js';
import { hasLabels, type Labels } from '../log/labels.js';
import { LAUNCHER_WORKFLOW, toLauncherId } from '../log/schedule.js';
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
    return stored && { ...stored, timeZone: toIntlZone(stored.timeZone), name, info, paused: state.paused };
  } catch (error) {
    if (error instanceof ScheduleNotFoundError) return undefined;
    throw error;
  }
}

/** An earlier release stored any zone that Temporal took, and Temporal knows two that `Intl` does not. */
const toIntlZone = (zone: string) =>
  zone === 'Local' ? Intl.DateTimeFormat().resolvedOptions().timeZone : zone || 'UTC';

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

/** A launch that failed holds the job's context, as does the workflows that told its hooks. No run would take them along. */
export async function deleteFailedLaunches(temporal: Client, name: string): Promise<void> {
  const prefix = `${toLauncherId(name)}-`;
  const query = `WorkflowType = '${END_WORKFLOW}' AND WorkflowId STARTS_WITH ${quoted(prefix)}`;
  const ids = [];
  for await (const { execution } of listExecutions(temporal, query)) {
    const id = execution?.workflowId ?? '';
    const launcher = (await describe(temporal, id))?.workflowExecutionInfo?.parentExecution?.workflowId;
    // Temporal adds the time to a launcher's id. Anything else there is the rest of another schedule's name.
    if (launcher?.startsWith(prefix) && /^\d{4}-\d\d-\d\dT[\d:]+Z$/.test(launcher.slice(prefix.length)))
      ids.push(launcher, id);
  }
  // A large job is stored under the launchers' id.
  await removePayloads(temporal, [toLauncherId(name), ...ids], []);
  const { namespace } = temporal.options;
  await pLimit(8).map(ids, (workflowId) =>
    temporal.workflowService
      .deleteWorkflowExecution({ namespace, workflowExecution: { workflowId } })
      .catch(ignoreNotFound),
  );
}
