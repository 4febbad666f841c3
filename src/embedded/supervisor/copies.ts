// The open runs and the schedules in a copied home are the original's. Going on with them would do everything twice.
import { setTimeout as sleep } from 'node:timers/promises';
import { type Client, WorkflowNotFoundError } from '@temporalio/client';
import { listExecutions } from '../../history/search.js';
import { DAY_WORKFLOW } from '../../jobs/day.js';
import type { Settings } from '../../settings/settings.js';
import { withClient } from '../server/client.js';

/** The server's lists are eventually consistent, and lag most just after it starts. */
const LIST_LAG_MS = 1000;

/** Pauses every schedule, ends every open run, and returns a notice for the user. No worker may connect before. */
export function detachCopy(address: string, settings: Settings, original: string): Promise<string> {
  const reason = `This home is a copy of ${original}, and the work goes on there.`;
  return withClient(address, settings, async (client) => {
    const [paused, ended] = [new Set<string>(), new Set<string>()];
    for (let found = -1; found < paused.size + ended.size;) {
      found = paused.size + ended.size;
      await sleep(LIST_LAG_MS);
      await pauseSchedules(client, reason, paused);
      await endRuns(client, reason, ended);
    }
    return [
      `${settings.home} is a copy of ${original}, so it has new ports and leaves the original's work to the original.`,
      ended.size > 0 &&
        `Open runs were ended in this copy (${ended.size}). ` +
          'Resumed here, one would repeat all that it has done in the original since the copy was made.',
      paused.size > 0 && `Schedules were paused in this copy (${paused.size}). You can unpause them in the UI.`,
    ]
      .filter(Boolean)
      .join(' ');
  });
}

/** The SDK's own list decodes memos, and the supervisor may not have the key for those. */
async function pauseSchedules(client: Client, reason: string, paused: Set<string>): Promise<void> {
  const { namespace } = client.options;
  let page: { schedules: { scheduleId?: string | null }[]; nextPageToken: Uint8Array } | undefined;
  do {
    page = await client.workflowService.listSchedules({ namespace, nextPageToken: page?.nextPageToken });
    for (const { scheduleId } of page.schedules) {
      if (!scheduleId || paused.has(scheduleId)) continue;
      await client.schedule.getHandle(scheduleId).pause(reason);
      // This is answered only once the pause has taken hold, so the schedule starts no run after it.
      await client.workflowService.describeSchedule({ namespace, scheduleId });
      paused.add(scheduleId);
    }
  } while (page.nextPageToken.length > 0);
}

async function endRuns(client: Client, reason: string, ended: Set<string>): Promise<void> {
  const query = `ExecutionStatus = "Running" AND WorkflowType != "${DAY_WORKFLOW}"`;
  for await (const { execution } of listExecutions(client, query)) {
    const id = execution?.workflowId ?? '';
    try {
      await client.workflow.getHandle(id).terminate(reason);
      ended.add(id);
    } catch (error) {
      if (!(error instanceof WorkflowNotFoundError)) throw error;
    }
  }
}
