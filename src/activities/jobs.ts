import { randomBytes } from 'node:crypto';
import { setMaxListeners } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { ApplicationFailure, Context } from '@temporalio/activity';
import { LRUCache } from 'lru-cache';
import { complaintOf, type Outcome } from '../core/log.js';
import { type Beat, SEALED_MESSAGE } from '../core/protocol.js';
import { brief } from '../core/size.js';
import { converterOf, describe, isOpen } from '../history/live.js';
import { isEncrypting } from '../payloads/converter.js';
import { bytesOf, type Logs } from './logs.js';

const BEAT_MS = 1000;

export interface Retry {
  type: 'retry';
  reason: string;
  delayMs: number;
}

export interface Job {
  /** Aborts when the run is cancelled or has closed, never for a missed heartbeat. */
  signal: AbortSignal;
  /** Changes the heartbeat details, and sends them soon. */
  update(fields: Partial<Beat>): void;
}

type Work = (job: Job) => Promise<Outcome | Retry>;

interface Running {
  beat: Beat;
  controller: AbortController;
  /** The latest attempt that waits for it. */
  attempt: Context;
  verdict: Promise<Outcome | Retry>;
}

export const lastBeat = (): Beat => (Context.current().info.heartbeatDetails as Beat | undefined) ?? { failures: 0 };

export function executionOf({ info }: Context = Context.current()): { id: string; execution: string } {
  return { id: info.workflowExecution?.workflowId ?? '', execution: info.workflowExecution?.runId ?? '' };
}

export const isSealed = (): boolean => isEncrypting(converterOf(Context.current().client).payloadCodecs);

/**
 * Work that outlives the activity attempt that began it. Temporal gives an attempt up after five silent seconds, as
 * in a server outage or a blocked event loop. The next attempt then takes this work's outcome and repeats nothing.
 */
export class Jobs {
  readonly #running = new Map<string, Running>();
  readonly #finished = new LRUCache<string, Pick<Running, 'beat'> & { verdict: Outcome | Retry }>({
    maxSize: 32e6,
    sizeCalculation: ({ verdict }) => bytesOf(verdict) + 500,
  });

  constructor(private readonly logs: Logs) {}

  /** Whether an earlier attempt began the current activity's work in this process. */
  get isKnown(): boolean {
    return this.#running.has(currentKey()) || this.#finished.has(currentKey());
  }

  run(work: Work, beat = lastBeat()): Promise<Outcome> {
    if (!this.isKnown) this.#start(currentKey(), work, beat);
    return this.rejoin();
  }

  /** Takes the outcome of the work that this process has, or had, for the current activity. */
  async rejoin(): Promise<Outcome> {
    const key = currentKey();
    const done = this.#finished.get(key) ?? (await attend(this.#running.get(key) as Running));
    // The details go out with the failure, and tell the next attempt how many have failed.
    if (done.verdict.type === 'retry') Context.current().heartbeat(done.beat);
    return this.conclude(done.verdict);
  }

  /** Ends the activity: with its outcome, with a failure that holds a bad outcome, or with one to be retried. */
  conclude(verdict: Outcome | Retry): Outcome {
    if (verdict.type === 'retry')
      throw failure(
        { type: 'Retrying', message: verdict.reason },
        { nextRetryDelay: Math.max(1, Math.ceil(verdict.delayMs)) },
      );
    const outcome = { ...verdict, ref: randomBytes(6).toString('base64url') };
    this.logs.remember(outcome, bytesOf(verdict));
    const complaint = complaintOf(outcome);
    if (complaint) throw failure(complaint, { nonRetryable: true, details: [outcome] });
    return outcome;
  }

  #start(key: string, work: Work, beat: Beat): void {
    const attempt = Context.current();
    const controller = new AbortController();
    setMaxListeners(0, controller.signal);
    const update = (fields: Partial<Beat>) => {
      running.beat = { ...running.beat, ...fields };
      running.attempt.heartbeat(running.beat);
    };
    const perform = async () => {
      await Promise.resolve();
      const verdict = await work({ signal: controller.signal, update });
      if (verdict.type === 'retry')
        update({ failures: beat.failures + 1, reason: brief(verdict.reason, 500), running: undefined });
      if (!controller.signal.aborted) this.#finished.set(key, { beat: running.beat, verdict });
      return verdict;
    };
    // Calls to Temporal would otherwise abort along with the attempt.
    const verdict = attempt.client.withAbortSignal(controller.signal, perform).finally(() => this.#running.delete(key));
    const running: Running = { beat, controller, attempt, verdict };
    this.#running.set(key, running);
  }
}

function currentKey(): string {
  return `${executionOf().execution}/${Context.current().info.activityId}/${lastBeat().failures}`;
}

/** Heartbeats for the work until it is done, or the run is cancelled. */
async function attend(running: Running): Promise<{ beat: Beat; verdict: Outcome | Retry }> {
  const attempt = Context.current();
  running.attempt = attempt;
  const timer = setInterval(() => attempt.heartbeat(running.beat), BEAT_MS);
  const cancelled = attempt.cancelled.catch(async (reason: unknown) => {
    const { cancelRequested, workerShutdown } = attempt.cancellationDetails ?? {};
    if (!cancelRequested && !workerShutdown && !(await executionCloses(running, attempt))) return running.verdict;
    running.controller.abort(reason);
    throw reason;
  });
  try {
    const verdict = await Promise.race([running.verdict, cancelled]);
    return { beat: running.beat, verdict };
  } finally {
    clearInterval(timer);
  }
}

/** To a heartbeat, a terminated run looks like a lost attempt. Watches which it is, for as long as that matters. */
async function executionCloses(running: Running, attempt: Context): Promise<boolean> {
  const { id, execution } = executionOf(attempt);
  const { client } = attempt;
  const done = running.verdict.then(() => true).catch(() => true);
  do {
    const description = await client
      .withAbortSignal(running.controller.signal, () => describe(client, id, execution))
      .catch(() => undefined);
    if (description && !isOpen(description)) return true;
  } while (running.attempt === attempt && !(await Promise.race([done, sleep(BEAT_MS, false)])));
  return false;
}

function failure({ type, message }: { type: string; message: string }, options: object): ApplicationFailure {
  const error = ApplicationFailure.create({
    type,
    message: isSealed() ? SEALED_MESSAGE : brief(message, 500),
    ...options,
  });
  error.stack = '';
  // The SDK hands the failure to the host's logger, which would print the conversation in it.
  return Object.defineProperty(error, 'details', { enumerable: false });
}
