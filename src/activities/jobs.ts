import type { Agent } from '../agent/agent.js';
import { parseContext } from '../agent/context.js';
import { findModel } from '../agent/models.js';
import type { JobActivities } from '../jobs/activities.js';
import type { Prepared, RunInput } from '../log/input.js';
import type { RequestKind } from '../log/pool.js';
import type { Clients } from '../model/clients.js';
import { findAgent, NEW_RUN_PATIENCE_MS } from './agents.js';
import type { ActivityAttempt } from './attempt.js';
import type { SideActivity } from './attempts.js';
import { launchRuns } from './batch/launch.js';
import { readRows } from './batch/survey.js';
import { findDailyLimit, openDay, priceLostClaims } from './ledger/day.js';
import { cancelRuns, openLedger, sendNotices } from './ledger/notices.js';
import { findTerminated, Watches } from './ledger/watch.js';
import { createMessageBatch, type Requests } from './message-batch/create.js';
import { restoreMessageBatches } from './message-batch/restore.js';
import { openApi, persist, priceResults, type Results } from './message-batch/results.js';
import type { Stalls } from './stalls.js';

interface Services {
  agents: Map<string, Agent>;
  clients: Clients;
  requests: Requests;
  results: Results;
  stalls: Stalls;
  prepare: (input: RunInput, attempt: ActivityAttempt) => Promise<Prepared[]>;
}

export function createJobActivities(
  { agents, clients, requests, results, stalls, prepare }: Services,
  side: SideActivity,
): JobActivities {
  const watches = new Watches();
  const api = (kind: RequestKind, attempt: ActivityAttempt) =>
    openApi(clients.get(findModel(findAgent(agents, kind.agent, attempt), kind)), kind.betas);
  const atApi: SideActivity = (work, fenced) =>
    side((task, attempt) => stalls.watchMessageBatch(attempt, work(task, attempt)), fenced);
  return {
    openLedger: side(openLedger),
    sendNotices: side(sendNotices),
    watchRuns: side((task, attempt) => watches.watch(task, attempt)),
    findTerminated: side(findTerminated),
    restoreMessageBatches: side(restoreMessageBatches),
    openDay: side(openDay),
    findDailyLimit: side(async ({ agent: name, context, labels }, attempt) => {
      const agent = findAgent(agents, name, attempt, NEW_RUN_PATIENCE_MS);
      return findDailyLimit(agent, { context: await parseContext(agent, context), labels }, attempt);
    }),
    priceLostClaims: side(priceLostClaims),
    readRows: side(readRows),
    launchRuns: side((task, attempt) => launchRuns(task, (input) => prepare(input, attempt), attempt)),
    cancelRuns: side(cancelRuns),
    createMessageBatch: atApi(
      (task, attempt) => createMessageBatch(task, requests, api(task.kind, attempt), attempt),
      true,
    ),
    findMessageBatch: atApi(({ kind, count, sentAt, after }, attempt) =>
      persist(api(kind, attempt).find(count, sentAt, after), [], attempt),
    ),
    pollMessageBatches: atApi(async ({ kind, ids, cancel }, attempt) => {
      const haveEnded = await Promise.all(
        ids.map((id) => persist(api(kind, attempt).hasEnded(id, cancel), true, attempt)),
      );
      return ids.filter((_, index) => haveEnded[index]);
    }),
    collectResults: atApi(async (task, attempt) =>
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
