/** A Temporal Schedule starts a launcher, which starts the run or the batch and ends. */
import type { RunError } from '../common/errors.js';
import type { EndTask } from './end.js';

export const LAUNCHER_WORKFLOW = 'agentLaunch';

/** Temporal adds the time at which the schedule fires to this id, in UTC and to the second. */
export const toLauncherId = (name: string): string => `schedule/${name}`;
export const readFiringTime = (launcherId: string): number =>
  Date.parse(launcherId.slice(-'0000-00-00T00:00:00Z'.length));

/** The id of the run or the batch. */
export const toLaunchedId = (name: string, due: number): string =>
  `${name}-${new Date(due).toISOString().slice(0, 19)}Z`;

/** The job itself is in the schedule's memo, so that no launcher keeps a copy of a run that was deleted. */
export interface LaunchTask {
  schedule: string;
}

/** What a launcher returns. */
export interface LaunchResult {
  error?: RunError;
}

export interface LaunchActivities {
  /** Gives what `onEnd` is to hear, if nothing could be started. */
  launchJob(task: LaunchTask): Promise<EndTask | undefined>;
}
