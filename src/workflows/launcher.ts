import type { LaunchResult, LaunchTask } from '../log/schedule.js';
import { startEndHook } from './end.js';
import { schedule } from './schedule.js';

/** It ends as soon as its job has started, so a run that waits for a person holds up no later one. */
export async function launchJob(task: LaunchTask): Promise<LaunchResult> {
  const failed = await schedule('launchJob', task, 'Start the job');
  if (failed) await startEndHook(failed);
  return { error: failed?.end.error };
}
