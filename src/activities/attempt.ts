import { setMaxListeners } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Context } from '@temporalio/activity';
import { ActivityCancelledError, type Client } from '@temporalio/client';
import { describe, getConverter, isOpen } from '../history/live.js';
import type { Attempt, Checkpoint } from '../log/attempt.js';
import { FOLLOW_LEASE_MS, type Follower } from '../log/protocol.js';
import { type PayloadLimits, payloadLimits } from '../log/size.js';
import { trimText } from '../model/live-text.js';
import { Heartbeats } from './heartbeats.js';

/** A follower needs only the end of a text, unless it has just joined. */
const TEXT_CHARS = { usually: 4000, onJoining: 200_000 };
const JOINING_MS = 500;
const CLOSE_CHECK_MS = 1000;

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
  followedUntil = 0;
  readonly heartbeats = new Heartbeats(() => this.#send());
  #latest: Context;
  #wholeTextUntil = 0;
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

  /** The checkpoint as a heartbeat carries it. */
  get details(): Checkpoint {
    return trimText(this.checkpoint, Date.now() < this.#wholeTextUntil ? TEXT_CHARS.onJoining : TEXT_CHARS.usually);
  }

  heartbeat = (): void => this.heartbeats.sendSoon();

  publish = (): void => {
    if (Date.now() < this.followedUntil) this.heartbeat();
  };

  follow({ wholeText }: Follower): void {
    const isNew = Date.now() > this.followedUntil;
    this.followedUntil = Date.now() + FOLLOW_LEASE_MS;
    if (wholeText) this.#wholeTextUntil = Date.now() + JOINING_MS;
    if ((isNew || wholeText) && (this.checkpoint.sample ?? this.checkpoint.progress)) this.heartbeat();
  }

  #send(): void {
    if (!this.isRecovered) return;
    if (this.hasBegun) this.#latest.heartbeat(this.details);
    else this.record().catch((error: unknown) => this.abort(error));
  }

  /**
   * Changes the checkpoint once the server has stored the change. The server refuses an attempt that it has given up.
   * Until the work begins every heartbeat goes this way, so that none can overtake the fence and erase it.
   */
  record(change: Partial<Checkpoint> = {}): Promise<void> {
    this.heartbeats.restart();
    return (this.#recording = this.#recording
      .then(async () => {
        await this.client.activity.heartbeat(this.context.info.taskToken, { ...this.details, ...change });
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
    using _heartbeats = this.heartbeats.keepUp();
    const aborted = new Promise<never>((_, reject) =>
      this.signal.addEventListener('abort', () => reject(this.signal.reason)),
    );
    context.cancelled.catch(async (reason: unknown) => {
      const { cancelRequested = false, workerShutdown } = context.cancellationDetails ?? {};
      this.isCancelled ||= cancelRequested;
      if (cancelRequested || workerShutdown || (await this.#executionCloses(work, context))) this.abort(reason);
    });
    return await Promise.race([work, aborted]);
  }

  /** To a heartbeat, a terminated run looks like a lost attempt. Watches which it is, for as long as that matters. */
  async #executionCloses(work: Promise<unknown>, context: Context): Promise<boolean> {
    const done = work.then(() => true).catch(() => true);
    do {
      const description = await this.client
        .withAbortSignal(this.signal, () => describe(this.client, this.runId, this.execution))
        .catch(() => undefined);
      if (description && !isOpen(description)) return true;
    } while (this.#latest === context && !(await Promise.race([done, sleep(CLOSE_CHECK_MS, false)])));
    return false;
  }
}
