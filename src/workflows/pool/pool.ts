import {
  ActivityFailure,
  condition,
  continueAsNew,
  defineSignal,
  setHandler,
  startChild,
  uuid4,
  workflowInfo,
} from '@temporalio/workflow';
import { errorMessage } from '../../common/errors.js';
import { count } from '../../common/text.js';
import { FORMAT, type Versioned } from '../../log/format.js';
import { MESSAGE_BATCH_WORKFLOW, type PoolTask, RESULTS_LAST_MS } from '../../log/pool.js';
import { schedule, signal } from '../schedule.js';
import { type Group, MAX_SIZE, type PoolRequest, toGroups } from './groups.js';

const MAX_EVENTS = 4000;
const IDLE_MS = 600_000;
/** A request spends at most this part of its time in the pool. */
const GATHERING_SHARE = 1 / 50;

type Announcement = PoolTask<'announceSubmission'>;

export interface PoolInput extends Versioned {
  carried?: PoolRequest[];
  unheard?: Announcement[];
}

/** Collects the requests of a job's runs, and submits them together. It ends when idle, and a run opens it again. */
export async function runPool({ carried = [], unheard = [] }: PoolInput): Promise<void> {
  const waiting = new Map(carried.map((request) => [request.ticket.id, request]));
  let submittedAt: number[] = [];
  setHandler(defineSignal<[PoolRequest]>('request'), (request) => {
    if (request?.ticket && request.kind) waiting.set(request.ticket.id, request);
  });
  while (
    (await condition(() => waiting.size > 0, unheard.length > 0 ? RESULTS_LAST_MS : IDLE_MS)) ||
    waiting.size > 0
  ) {
    submittedAt = submittedAt.filter((at) => at > Date.now() - IDLE_MS);
    // Requests that trickle in would each get a message batch, so the pool grows more patient with every one.
    await gather(waiting, 1000 * 1.25 ** submittedAt.length);
    // More requests come in during each wait below, and those belong to the next round.
    const round = new Map(waiting);
    waiting.clear();
    for (const announcement of unheard.splice(0)) unheard.push(...(await rejoin(announcement, round)));
    for (const group of toGroups([...round.values()], Date.now())) unheard.push(...(await submit(group)));
    submittedAt.push(Date.now());
    if (workflowInfo().historyLength > MAX_EVENTS)
      await continueAsNew({ format: FORMAT, carried: [...waiting.values()], unheard } satisfies PoolInput);
  }
}

/** Waits until no request has come for `quietMs`, the pool is full, or the first request has waited long enough. */
async function gather(waiting: Map<string, PoolRequest>, quietMs: number): Promise<void> {
  const [first] = waiting.values();
  const until = Date.now() + Math.max(1000, ((first?.ticket.until ?? 0) - Date.now()) * GATHERING_SHARE);
  const isFull = () => waiting.size >= MAX_SIZE.requests;
  for (let size = 0; size < waiting.size && !isFull() && Date.now() < until;) {
    size = waiting.size;
    await condition(isFull, Math.ceil(Math.min(quietMs, until - Date.now())));
  }
}

/** One at a time, so that a request which a resumed run hands in again is known to have left. */
async function submit({ kind, tickets }: Group): Promise<Announcement[]> {
  const { workflowId, taskTimeoutMs } = workflowInfo();
  const label = `Submit ${count(tickets.length, 'request')}`;
  const submission = await schedule('submitRequests', { kind, tickets }, label).catch(async (error: unknown) => {
    if (!(error instanceof ActivityFailure)) throw error;
    await schedule('returnRequests', { tickets, reason: errorMessage(error.cause) }, 'Return the requests');
  });
  if (!submission) return [];
  const { messageBatch } = submission;
  const tracker = `${workflowId}${uuid4().slice(0, 8)}`;
  await startChild(MESSAGE_BATCH_WORKFLOW, {
    workflowId: tracker,
    args: [{ ...submission, format: FORMAT }],
    staticSummary: `A message batch of ${count(submission.tickets.length, 'request')}`,
    workflowTaskTimeout: taskTimeoutMs,
    parentClosePolicy: 'ABANDON',
  });
  return announce({ tickets: submission.tickets, tracker, messageBatch });
}

/** Gives what went unheard. A run that has stopped meanwhile does not know that its request has left. */
async function announce(announcement: Announcement): Promise<Announcement[]> {
  const closed = await schedule('announceSubmission', announcement, 'Tell the runs');
  if (closed.length === 0) return [];
  await signal(announcement.tracker, 'leave', closed);
  return [{ ...announcement, tickets: announcement.tickets.filter(({ id }) => closed.includes(id)) }];
}

/** Such a run hands its request in again after a resume, and gets the reply to the first. Gives what is still unheard. */
async function rejoin(announcement: Announcement, waiting: Map<string, PoolRequest>): Promise<Announcement[]> {
  const tickets = announcement.tickets.filter(({ id }) => waiting.has(id));
  if (tickets.length === 0) return [announcement];
  const others = announcement.tickets.filter(({ id }) => !waiting.has(id));
  const ids = tickets.map(({ id }) => id);
  if (!(await signal(announcement.tracker, 'join', ids))) return [];
  for (const id of ids) waiting.delete(id);
  const stillUnheard = await announce({ ...announcement, tickets });
  return others.length > 0 ? [...stillUnheard, { ...announcement, tickets: others }] : stillUnheard;
}
