import type { Agent } from '../../agent/agent.js';
import type { BatchMemo } from '../../jobs/batch.js';
import { describe, getConverter } from '../../history/live.js';
import { readMemo } from '../../history/payloads/decode.js';
import { startWorkflow } from '../../history/start.js';
import { POOL_SUFFIX, POOL_WORKFLOW, poolOf } from '../../history/released.js';
import type { RequestKind } from '../../log/pool.js';
import type { PoolActivities, PoolTask } from './protocol.js';
import type { Clients } from '../../model/clients.js';
import { MessageBatches } from '../../model/message-batches.js';
import { findAgent } from '../agents.js';
import type { ActivityAttempt } from '../attempt.js';
import { persist } from '../message-batch/results.js';
import { deliverResults } from './collect.js';
import { submitRequests } from './submit.js';
import { announceSubmission, cancelMessageBatches, returnAll } from './tell.js';

type PoolWork = {
  [Name in keyof PoolActivities]: (task: PoolTask<Name>, attempt: ActivityAttempt) => ReturnType<PoolActivities[Name]>;
};

/** Only a batch's deadline can change while its requests are out. */
async function readJobDeadline({ client, runId }: ActivityAttempt): Promise<number | undefined> {
  // If this fails, the next poll asks again.
  const info = (await describe(client, runId.replace(POOL_SUFFIX, '')).catch(() => undefined))?.workflowExecutionInfo;
  return info ? (await readMemo<BatchMemo>(getConverter(client), info, 'longhaulBatch'))?.deadline : undefined;
}

/** What the activities of a job's pool and of its message batches do. */
export function createPoolWork(agents: Map<string, Agent>, clients: Clients): PoolWork {
  const api = ({ agent, betas }: RequestKind, attempt: ActivityAttempt) =>
    new MessageBatches(clients.get(findAgent(agents, agent, attempt)), attempt.signal, betas);
  return {
    async openPool({ job }, { client, context }) {
      const { taskQueue } = context.info;
      const staticSummary = 'Collects requests for message batches';
      await startWorkflow(client, POOL_WORKFLOW, { workflowId: poolOf(job), taskQueue, args: [], staticSummary });
    },
    submitRequests: (task, attempt) => submitRequests(task, api(task.kind, attempt), attempt),
    announceSubmission,
    cancelMessageBatches,
    findMessageBatches: ({ kind, count, sentAt }, attempt) =>
      persist(api(kind, attempt).find(count, sentAt), [], attempt),
    async checkMessageBatches({ kind, ids, cancel }, attempt) {
      const haveEnded = await Promise.all(
        ids.map((id) => persist(api(kind, attempt).hasEnded(id, cancel), true, attempt)),
      );
      return { ended: ids.filter((_, index) => haveEnded[index]), deadline: await readJobDeadline(attempt) };
    },
    deliverResults: (task, attempt) =>
      persist(deliverResults(task, api(task.kind, attempt), attempt), undefined, attempt),
    returnRequests: ({ tickets, reason }, { client }) => returnAll(client, tickets, { reason }),
  };
}
