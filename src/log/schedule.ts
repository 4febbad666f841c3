/** A Temporal Schedule starts a launcher, which starts the run or the batch and ends. */
import type { RunError } from '../common/errors.js';
import type { EndTask } from './end.js';

export const LAUNCHER_WORKFLOW = 'agentLaunch';

/** Temporal adds the scheduled time to this id. The run or the batch has the same id without the prefix. */
export const toLauncherId = (name: string): string => `schedule/${name}`;
export const toLaunchedId = (launcherId: string): string => launcherId.slice(toLauncherId('').length);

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
