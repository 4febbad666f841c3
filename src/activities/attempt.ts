import { setMaxListeners } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Context } from '@temporalio/activity';
import { ActivityCancelledError, type Client } from '@temporalio/client';
import { getConverter, describe, isOpen } from '../history/live.js';
import type { Attempt, Checkpoint } from '../log/attempt.js';
import { type PayloadLimits, payloadLimits } from '../log/size.js';

const HEARTBEAT_MS = 1000;
/** Each heartbeat is a write, so a step that ends this quickly sends none. */
const SOON_MS = 50;

/**
 * An attempt that Temporal runs. Once it has begun, its work outlives Temporal's own attempt, which is given up after
 * five silent seconds, as in a server outage or a blocked event loop. Temporal's next attempt then joins the same work.
 */
export class ActivityAttempt implements Attempt {
  readonly #controller = new AbortController();
  readonly signal: AbortSignal = this.#controller.signal;
  readonly client: Client;
  readonly runId: string;
  readonly execution: string;
  readonly limits: PayloadLimits;
  checkpoint: Checkpoint = {};
  /** Before recovery the checkpoint is blank, and sending it would erase the real one. */
  isRecovered = false;
  recovery: Promise<Checkpoint> | undefined;
  /** Before the work has begun, a later attempt in this process replaces this one instead of joining it. */
  hasBegun = false;
  /** The run was cancelled, as opposed to closed or handed to another worker. */
  isCancelled = false;
  #latest: Context;
  #timer: NodeJS.Timeout | undefined;
  #recording: Promise<void> = Promise.resolve();

  constructor(readonly context: Context) {
    const { client, info } = (this.#latest = context);
    this.client = client;
    this.runId = info.workflowExecution?.workflowId ?? '';
    this.execution = info.workflowExecution?.runId ?? '';
    this.limits = payloadLimits(getConverter(client).externalStorage !== undefined);
    setMaxListeners(0, this.signal);
  }

  async recover(recovery: Promise<Checkpoint>): Promise<void> {
    this.checkpoint = await (this.recovery = recovery);
    this.isRecovered = true;
  }

  heartbeat = (): void => {
    if (!this.isRecovered) return;
    this.#timer ??= setTimeout(() => {
      this.#timer = undefined;
      if (this.hasBegun) this.#latest.heartbeat(this.checkpoint);
      else this.record().catch((error: unknown) => this.abort(error));
    }, SOON_MS);
  };

  /**
   * Changes the checkpoint once the server has stored the change. The server refuses an attempt that it has given up.
   * Until the work begins every heartbeat goes this way, so that none can overtake the fence and erase it.
   */
  record(change: Partial<Checkpoint> = {}): Promise<void> {
    return (this.#recording = this.#recording
      .then(async () => {
        await this.client.activity.heartbeat(this.context.info.taskToken, { ...this.checkpoint, ...change });
        this.signal.throwIfAborted();
        Object.assign(this.checkpoint, change);
        this.hasBegun ||= 'running' in change;
      })
      .catch((error: unknown) => {
        this.isCancelled ||= error instanceof ActivityCancelledError;
        throw error;
      }));
  }

  abort(reason?: unknown): void {
    this.#controller.abort(reason);
  }

  /** Heartbeats for the work until it is done, or the run is cancelled. */
  async join<T>(work: Promise<T>, context: Context): Promise<T> {
    this.#latest = context;
    const timer = setInterval(this.heartbeat, HEARTBEAT_MS);
    const aborted = new Promise<never>((_, reject) =>
      this.signal.addEventListener('abort', () => reject(this.signal.reason)),
    );
    context.cancelled.catch(async (reason: unknown) => {
      const { cancelRequested = false, workerShutdown } = context.cancellationDetails ?? {};
      this.isCancelled ||= cancelRequested;
      if (cancelRequested || workerShutdown || (await this.#executionCloses(work, context))) this.abort(reason);
    });
    try {
      return await Promise.race([work, aborted]);
    } finally {
      clearInterval(timer);
      clearTimeout(this.#timer);
    }
  }

  /** To a heartbeat, a terminated run looks like a lost attempt. Watches which it is, for as long as that matters. */
  async #executionCloses(work: Promise<unknown>, context: Context): Promise<boolean> {
    const done = work.then(() => true).catch(() => true);
    do {
      const description = await this.client
        .withAbortSignal(this.signal, () => describe(this.client, this.runId, this.execution))
        .catch(() => undefined);
      if (description && !isOpen(description)) return true;
    } while (this.#latest === context && !(await Promise.race([done, sleep(HEARTBEAT_MS, false)])));
    return false;
  }
}
