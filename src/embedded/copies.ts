// The open runs and the schedules in a copied home are the original's. Going on with them would do everything twice.
import { setTimeout as sleep } from 'node:timers/promises';
import { type Client, WorkflowNotFoundError } from '@temporalio/client';
import type { Settings } from '../settings/settings.js';
import { withClient } from './server-client.js';

/** The server's lists lag behind it, above all just after it starts. */
const LIST_LAG_MS = 1000;

/** Pauses every schedule and ends every open run. No worker may connect before that. Gives the notice for the user. */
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
          'To go on with one here, cancel it in the original, then run: longhaul resume ID',
      paused.size > 0 && `Schedules were paused in this copy (${paused.size}). You can unpause them in the UI.`,
    ]
      .filter(Boolean)
      .join(' ');
  });
}

async function pauseSchedules(client: Client, reason: string, paused: Set<string>): Promise<void> {
  const { namespace } = client.options;
  const list = (nextPageToken?: Uint8Array) => client.workflowService.listSchedules({ namespace, nextPageToken });
  for await (const { schedules } of pages(list)) {
    for (const { scheduleId } of schedules) {
      if (!scheduleId || paused.has(scheduleId)) continue;
      await client.schedule.getHandle(scheduleId).pause(reason);
      // This is answered only once the pause has taken hold, so the schedule starts no run after it.
      await client.workflowService.describeSchedule({ namespace, scheduleId });
      paused.add(scheduleId);
    }
  }
}

async function endRuns(client: Client, reason: string, ended: Set<string>): Promise<void> {
  const filter = { namespace: client.options.namespace, query: 'ExecutionStatus = "Running"' };
  const list = (nextPageToken?: Uint8Array) =>
    client.workflowService.listWorkflowExecutions({ ...filter, nextPageToken });
  for await (const { executions } of pages(list)) {
    for (const id of executions.map(({ execution }) => execution?.workflowId ?? '')) {
      try {
        await client.workflow.getHandle(id).terminate(reason);
        ended.add(id);
      } catch (error) {
        if (!(error instanceof WorkflowNotFoundError)) throw error;
      }
    }
  }
}

/** The SDK's own lists decode memos, and the supervisor may not have the key for those. */
async function* pages<Page extends { nextPageToken: Uint8Array }>(list: (token?: Uint8Array) => Promise<Page>) {
  let page: Page | undefined;
  do yield (page = await list(page?.nextPageToken));
  while (page.nextPageToken.length > 0);
}
