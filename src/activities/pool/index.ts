import type { Agent } from '../../agent/agent.js';
import { startWorkflow } from '../../history/start.js';
import { POOL_WORKFLOW, type PoolActivities, poolOf, type PoolTask, type RequestKind } from '../../log/pool.js';
import type { Clients } from '../../model/clients.js';
import { MessageBatches } from '../../model/message-batches.js';
import { findAgent } from '../agents.js';
import type { ActivityAttempt } from '../attempt.js';
import { deliverResults, persist } from './collect.js';
import { submitRequests } from './submit.js';
import { announceSubmission, returnAll } from './tell.js';

type PoolWork = {
  [Name in keyof PoolActivities]: (task: PoolTask<Name>, attempt: ActivityAttempt) => ReturnType<PoolActivities[Name]>;
};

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
    findMessageBatches: ({ kind, count, sentAt }, attempt) =>
      persist(api(kind, attempt).find(count, sentAt), [], attempt),
    async checkMessageBatches({ kind, ids, cancel }, attempt) {
      const haveEnded = await Promise.all(
        ids.map((id) => persist(api(kind, attempt).hasEnded(id, cancel), true, attempt)),
      );
      return ids.filter((_, index) => haveEnded[index]);
    },
    deliverResults: (task, attempt) =>
      persist(deliverResults(task, api(task.kind, attempt), attempt), undefined, attempt),
    returnRequests: ({ tickets, reason }, { client }) => returnAll(client, tickets, { reason }),
    // What cannot be deleted now, the API deletes after 29 days.
    deleteMessageBatch: ({ kind, messageBatch }, attempt) =>
      api(kind, attempt)
        .delete(messageBatch)
        .catch(() => undefined),
  };
}
