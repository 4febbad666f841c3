import type { Client } from '@temporalio/client';
import proto from '@temporalio/proto';

/** A live worker renews its polls every minute, but the server lists a dead one for five. */
const POLL_RENEWAL_SECONDS = 75;

/** Lists the identities of the live workers on a task queue. */
export async function listWorkers({ workflowService, options }: Client, taskQueue: string): Promise<string[]> {
  const { pollers } = await workflowService.describeTaskQueue({
    namespace: options.namespace,
    taskQueue: { name: taskQueue },
    taskQueueType: proto.temporal.api.enums.v1.TaskQueueType.TASK_QUEUE_TYPE_WORKFLOW,
  });
  return pollers
    .filter(({ lastAccessTime }) => Date.now() / 1000 - Number(lastAccessTime?.seconds) < POLL_RENEWAL_SECONDS)
    .map(({ identity }) => identity ?? '');
}
