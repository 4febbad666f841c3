import type { Agent } from '../agent/agent.js';
import { findModel } from '../agent/models.js';
import type { JobActivities } from '../jobs/activities.js';
import type { Prepared, RunInput } from '../log/input.js';
import type { RequestKind } from '../log/pool.js';
import type { Clients } from '../model/clients.js';
import { findAgent } from './agents.js';
import type { ActivityAttempt } from './attempt.js';
import type { SideActivity } from './attempts.js';
import { launchRuns } from './batch/launch.js';
import { readRows } from './batch/survey.js';
import { cancelRuns, openLedger, sendNotices } from './ledger/notices.js';
import { findTerminated, Watches } from './ledger/watch.js';
import { createMessageBatch, type Requests } from './message-batch/create.js';
import { restoreMessageBatches } from './message-batch/restore.js';
import { openApi, persist, priceResults, type Results } from './message-batch/results.js';

interface Services {
  agents: Map<string, Agent>;
  clients: Clients;
  requests: Requests;
  results: Results;
  prepare: (input: RunInput, attempt: ActivityAttempt) => Promise<Prepared[]>;
}

export function createJobActivities(
  { agents, clients, requests, results, prepare }: Services,
  side: SideActivity,
): JobActivities {
  const watches = new Watches();
  const api = (kind: RequestKind, attempt: ActivityAttempt) =>
    openApi(clients.get(findModel(findAgent(agents, kind.agent, attempt), kind)), kind.betas);
  return {
    openLedger: side(openLedger),
    sendNotices: side(sendNotices),
    watchRuns: side((task, attempt) => watches.watch(task, attempt)),
    findTerminated: side(findTerminated),
    restoreMessageBatches: side(restoreMessageBatches),
    readRows: side(readRows),
    launchRuns: side((task, attempt) => launchRuns(task, (input) => prepare(input, attempt), attempt)),
    cancelRuns: side(cancelRuns),
    createMessageBatch: side(
      (task, attempt) => createMessageBatch(task, requests, api(task.kind, attempt), attempt),
      true,
    ),
    findMessageBatch: side(({ kind, count, sentAt, after }, attempt) =>
      persist(api(kind, attempt).find(count, sentAt, after), [], attempt),
    ),
    pollMessageBatches: side(async ({ kind, ids, cancel }, attempt) => {
      const haveEnded = await Promise.all(
        ids.map((id) => persist(api(kind, attempt).hasEnded(id, cancel), true, attempt)),
      );
      return ids.filter((_, index) => haveEnded[index]);
    }),
    collectResults: side(async (task, attempt) =>
      priceResults(task, await results.read(task.messageBatch, api(task.kind, attempt), attempt)),
    ),
    deleteMessageBatch: side(async ({ kind, messageBatch }, attempt) => {
      results.forget(messageBatch);
      await api(kind, attempt)
        .delete(messageBatch)
        .catch(() => 'the API deletes it after 29 days');
    }),
  };
}
