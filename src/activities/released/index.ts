/** What only the workflows of 0.1.0 and 0.2.0 need from a worker. It goes when their frozen code does. */
import type { Agent } from '../../agent/agent.js';
import { RELEASED_FORMAT as format, type Versioned } from '../../log/format.js';
import type { Outcome } from '../../log/log.js';
import type { StoredOutcome } from '../../log/migrate.js';
import type { Queued } from '../../log/pool.js';
import type { ModelTask } from '../../log/protocol.js';
import type { Clients } from '../../model/clients.js';
import type { SideActivity } from '../attempts.js';
import { cancelMembers, launchMember, reopenBatch } from './batch.js';
import { createPoolWork } from './pool.js';
import type { BatchActivities, PoolActivities } from './protocol.js';
import { findEndedMembers, readPages, surveyMembers } from './survey.js';

const MAX_CANCEL_MS = 600_000;
const USUAL_TOKENS = 2000;

/** They refuse an outcome that names a newer format. */
export function toReleasedOutcome(outcome: Outcome, task: object): Outcome & Versioned {
  if (outcome.type === 'opened') return { ...outcome, format, spec: { ...outcome.spec, format } };
  return { ...(outcome.type === 'queued' ? toReleasedQueued(outcome, task) : outcome), format };
}

/** Their runs gave up on a message batch some time after its cancel, and held money for a usual reply. */
function toReleasedQueued({ quote, ...queued }: Queued, { outlook }: Partial<ModelTask>) {
  const { inputUsd = 0, tokenUsd = 0, most = 0 } = quote ?? {};
  const cancelMs = Math.min(MAX_CANCEL_MS, ((outlook?.deadline ?? queued.at) - queued.at) / 10);
  const reserveUsd = inputUsd / 3 + tokenUsd * Math.min(most, USUAL_TOKENS);
  return { ...queued, job: outlook?.job, giveUpAt: Math.floor(queued.until + cancelMs), reserveUsd };
}

export function createReleasedActivities(agents: Map<string, Agent>, clients: Clients, side: SideActivity) {
  const pool = createPoolWork(agents, clients);
  return {
    upgradeRun,
    launchMember: side(launchMember),
    readPages: side(readPages),
    surveyMembers: side(surveyMembers),
    findEndedMembers: side(findEndedMembers),
    cancelMembers: side(cancelMembers),
    reopenBatch: side(reopenBatch),
    openPool: side(pool.openPool),
    submitRequests: side(pool.submitRequests, true),
    announceSubmission: side(pool.announceSubmission),
    findMessageBatches: side(pool.findMessageBatches),
    checkMessageBatches: side(pool.checkMessageBatches),
    deliverResults: side(pool.deliverResults),
    returnRequests: side(pool.returnRequests),
    cancelMessageBatches: side(pool.cancelMessageBatches),
  } satisfies BatchActivities & PoolActivities & { upgradeRun: unknown };
}

/** 0.1.0 looks for a format only in an `opened` entry, so this shape makes it refuse the run from here on. */
export const upgradeRun = async (): Promise<StoredOutcome> => ({ type: 'opened', spec: { format }, format });
