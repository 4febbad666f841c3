import { findAgent, NEW_RUN_PATIENCE_MS } from '../activities/agents.js';
import type { ActivityAttempt } from '../activities/attempt.js';
import type { Agent } from '../agent/agent.js';
import { connect } from '../client/index.js';
import { readJob, toStartOptions } from '../client/job.js';
import { readSchedule } from '../client/schedule-store.js';
import { type RunError, UsageError } from '../common/errors.js';
import { readDeadline, ScheduledDeadline } from '../common/time.js';
import { Fault } from '../log/attempt.js';
import type { EndTask } from '../log/end.js';
import { type LaunchTask, readFiringTime, toLaunchedId } from '../log/schedule.js';

/** Starts a schedule's job, under an id that has its due time in it, so a second attempt or firing starts nothing. */
export async function launchJob(
  { schedule }: LaunchTask,
  agents: Map<string, Agent>,
  attempt: ActivityAttempt,
): Promise<EndTask | undefined> {
  const client = await connect({ client: attempt.client, taskQueue: attempt.context.info.taskQueue });
  const stored = await readSchedule(client.temporal, schedule);
  if (!stored) return undefined;
  const { job, timeZone } = stored;
  const { findDeadlineBase, findDueTime } = await import('../client/cron/index.js');
  const due = findDueTime(stored, readFiringTime(attempt.runId));
  const id = toLaunchedId(schedule, due);
  if (await client.exists(id)) return undefined;
  try {
    // Another project's worker on this queue may not have the files.
    const { name } = findAgent(agents, job.agent, attempt, NEW_RUN_PATIENCE_MS);
    const input = await readJob(job);
    const deadline = readDeadline(job.deadline, findDeadlineBase(stored, due), timeZone);
    const options = {
      ...toStartOptions(job),
      id,
      deadline: deadline === undefined ? undefined : new ScheduledDeadline(deadline),
    };
    if ('prompt' in input) await client.start(name, input.prompt, options);
    else await client.startBatch(name, input.rows, { ...options, table: input.table });
    return undefined;
  } catch (thrown) {
    if (!(thrown instanceof UsageError || thrown instanceof Fault)) throw thrown;
    const error: RunError = { type: thrown instanceof Fault ? thrown.type : 'InvalidInput', message: thrown.message };
    const kind = job.each === undefined ? 'run' : 'batch';
    // Only `onEnd` needs the context, and an unknown agent has none.
    const context = error.type === 'UnknownAgent' ? undefined : job.context;
    return { agent: job.agent, end: { runId: id, kind, status: 'failed', error, usd: 0, context } };
  }
}
