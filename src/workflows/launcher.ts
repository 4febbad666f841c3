import type { EndTask } from '../log/end.js';
import type { LaunchResult, LaunchTask } from '../log/schedule.js';
import { startEndHook } from './end.js';
import { startHook } from './hook.js';
import { schedule } from './schedule.js';

/** It ends as soon as its job has started, so a run that waits for a person holds up no later one. */
export async function launchJob(task: LaunchTask): Promise<LaunchResult> {
  const failed = await schedule('launchJob', task, 'Start the job');
  if (failed) await Promise.all([startEndHook(failed), alertFailure(task, failed)]);
  return { error: failed?.end.error };
}

async function alertFailure({ schedule: name }: LaunchTask, { agent, end }: EndTask): Promise<void> {
  const { runId, error, context } = end;
  if (!error || error.type === 'UnknownAgent') return;
  const message = `The schedule ${name} could not start its job: ${error.message}\nFix that before its next time: longhaul schedule list`;
  await startHook({ agent, context, alert: { runId, type: 'failed', message } });
}
