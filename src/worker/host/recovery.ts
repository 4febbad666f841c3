import { setTimeout as sleep } from 'node:timers/promises';
import type { Client } from '@temporalio/client';
import proto from '@temporalio/proto';
import pLimit from 'p-limit';
import { WORKER_DIED } from '../../log/protocol.js';

const { PendingActivityState } = proto.temporal.api.enums.v1;
const BUSY_RUNS = 'ExecutionStatus = "Running" AND (LonghaulWaiting IS NULL OR LonghaulWaiting = false)';
const INDEX_LAG_MS = 1000;

/**
 * Has the server retry a dead worker's activities now, not when their heartbeats time out. This only saves time:
 * whatever it misses, the timeouts catch.
 */
export async function releaseActivities(identity: string, client: Client): Promise<void> {
  const limit = pLimit(16);
  const seen = new Set<string>();
  // The second pass finds the runs that had started too recently to be listed.
  for (const pauseMs of [0, INDEX_LAG_MS]) {
    await sleep(pauseMs);
    const releases = [];
    for await (const { workflowId } of client.workflow.list({ query: BUSY_RUNS })) {
      if (seen.has(workflowId)) continue;
      seen.add(workflowId);
      // A run may end, or an activity time out, in the meantime.
      releases.push(limit(() => release(workflowId, identity, client)).catch(() => {}));
    }
    await Promise.all(releases);
  }
}

async function release(workflowId: string, identity: string, { workflowService, options }: Client): Promise<void> {
  const { namespace } = options;
  const described = await workflowService.describeWorkflowExecution({ namespace, execution: { workflowId } });
  const { execution } = described.workflowExecutionInfo ?? {};
  const orphaned = described.pendingActivities.filter(
    ({ state, lastWorkerIdentity }) =>
      state === PendingActivityState.PENDING_ACTIVITY_STATE_STARTED && lastWorkerIdentity === identity,
  );
  await workflowService.resetStickyTaskQueue({ namespace, execution });
  // A request without heartbeat details leaves the recorded ones in place, and they say that the tool has started.
  const failure = {
    message: WORKER_DIED,
    applicationFailureInfo: { type: 'WorkerDied', nextRetryDelay: { nanos: 1_000_000 } },
  };
  await Promise.all(
    orphaned.map(({ activityId }) =>
      workflowService.respondActivityTaskFailedById({ namespace, ...execution, activityId, identity, failure }),
    ),
  );
}
