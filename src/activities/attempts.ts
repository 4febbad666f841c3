import { ApplicationFailure, Context } from '@temporalio/activity';
import type { InjectedSinks } from '@temporalio/worker';
import { LRUCache } from 'lru-cache';
import { backOff } from '../common/backoff.js';
import { explain } from '../common/errors.js';
import { brief } from '../common/text.js';
import { getConverter, isTransient } from '../history/live.js';
import { isEncrypting } from '../history/payloads/converter.js';
import { Fault, TryAgain } from '../log/attempt.js';
import { checkFormat, isOldFormat, NewerFormatError, type Versioned } from '../log/format.js';
import { type ActivitySink, ENCRYPTED_MESSAGE, FOLLOW_LEASE_MS, type Followed } from '../log/protocol.js';
import { toCancelled } from '../model/live-text.js';
import { sanitise } from '../settings/sanitise.js';
import { ActivityAttempt } from './attempt.js';
import { recoverCheckpoint } from './fence.js';
import { jsonLength } from './logs.js';

const MAX_FAULTS = 5;

/** Makes an activity that adds nothing to the log. */
export type SideActivity = <Task extends object, Result>(
  work: (task: Task, attempt: ActivityAttempt) => Promise<Result>,
  fenced?: boolean,
) => (task: Task) => Promise<Result>;

interface Work {
  attempt: ActivityAttempt;
  result: Promise<unknown>;
}

/** The work of this process's activities, by activity. It lets a later attempt take an earlier one's result. */
export class Attempts {
  readonly #running = new Map<string, Work>();
  readonly #finished = new LRUCache<string, { result: unknown }>({
    maxSize: 32e6,
    sizeCalculation: ({ result }) => jsonLength(Object(result) as object) + 500,
  });
  /** The latest attempts that have not begun. Only this process can tell that of one whose heartbeat was refused. */
  readonly #notBegun = new LRUCache<string, ActivityAttempt>({ max: 1000 });

  readonly #followedUntil = new LRUCache<string, number>({ max: 10_000, ttl: FOLLOW_LEASE_MS });

  /** What the workflows in this process tell their activities, most of which run here too. */
  readonly sink: InjectedSinks<{ longhaulActivities: ActivitySink }>['longhaulActivities'] = {
    followed: {
      // To the SDK, a query is a replay.
      callDuringReplay: true,
      fn: ({ workflowId }, follower) => {
        this.#followedUntil.set(workflowId, Date.now() + FOLLOW_LEASE_MS);
        for (const attempt of this.#runningFor(workflowId)) attempt.follow(follower);
      },
    },
    cancelled: {
      fn: ({ workflowId }) => {
        for (const attempt of this.#runningFor(workflowId)) attempt.heartbeats.expectCancel();
      },
    },
  };

  /** With `fenced`, the work has begun only once it says so. Any other work begins at once. */
  async run<T>(task: object, perform: (attempt: ActivityAttempt) => Promise<T>, { fenced = false } = {}): Promise<T> {
    const context = Context.current();
    const key = `${context.info.workflowExecution?.runId}/${context.info.activityId}`;
    const finished = this.#finished.get(key);
    if (finished) return finished.result as T;
    const running = this.#running.get(key);
    const { attempt, result } = running?.attempt.hasBegun ? running : this.#start(key, context, task, perform, fenced);
    try {
      return (await attempt.join(result, context)) as T;
    } catch (error) {
      const { checkpoint } = attempt;
      if (attempt.isCancelled && checkpoint.ifCutOff) {
        return (isOldFormat(task) ? checkpoint.ifCutOff : toCancelled(checkpoint)) as T;
      }
      if (attempt.signal.aborted || attempt.isCancelled) throw error;
      const { message, delayMs } = planRetry(error, attempt);
      // The details go out with the failure.
      if (attempt.isRecovered) context.heartbeat({ ...attempt.details, reason: brief(sanitise(message), 500) });
      throw toFailure({ type: 'Retrying', message }, { nextRetryDelay: Math.max(1, Math.ceil(delayMs)) });
    }
  }

  #runningFor(runId: string): ActivityAttempt[] {
    return [...this.#running.values()].map(({ attempt }) => attempt).filter((attempt) => attempt.runId === runId);
  }

  #start(
    key: string,
    context: Context,
    task: Versioned & Followed,
    perform: (attempt: ActivityAttempt) => Promise<unknown>,
    fenced: boolean,
  ): Work {
    const previous = this.#notBegun.get(key);
    const attempt = new ActivityAttempt(context);
    // If the workflow is in another worker, this one cannot learn when the follower leaves.
    attempt.followedUntil = this.#followedUntil.get(attempt.runId) ?? (task.followed ? Infinity : 0);
    if (previous && !previous.hasBegun) previous.abort(new Error('A later attempt has taken its place.'));
    if (fenced) this.#notBegun.set(key, attempt);
    // Calls to Temporal would otherwise abort along with Temporal's attempt.
    const result = context.client.withAbortSignal(attempt.signal, async () => {
      await attempt.recover(recoverCheckpoint(attempt, previous?.hasBegun ? undefined : previous));
      checkFormat(task);
      attempt.hasBegun = !fenced;
      if (fenced) attempt.heartbeat();
      const value = await perform(attempt);
      if (attempt.hasBegun && !attempt.signal.aborted) this.#finished.set(key, { result: value });
      if (this.#notBegun.peek(key) === attempt) this.#notBegun.delete(key);
      return value;
    });
    const work = {
      attempt,
      result: result.finally(() => this.#running.get(key) === work && this.#running.delete(key)),
    };
    this.#running.set(key, work);
    return work;
  }
}

/** Only an error that is known to pass is retried without end. */
function planRetry(error: unknown, { checkpoint, context }: ActivityAttempt): TryAgain {
  if (error instanceof TryAgain) return error;
  if (error instanceof Fault) throw error;
  const delayMs = backOff(context.info.attempt, { firstMs: 250, maxMs: 5000 });
  const isKnown = error instanceof NewerFormatError || isTransient(error);
  if (!isKnown) checkpoint.faults = (checkpoint.faults ?? 0) + 1;
  if ((checkpoint.faults ?? 0) < MAX_FAULTS) return new TryAgain(explain(error), delayMs);
  context.log.error('An activity failed for good', { error });
  throw new Fault(explain(error));
}

export const isEncrypted = (): boolean => isEncrypting(getConverter(Context.current().client).payloadCodecs);

export function toFailure({ type, message }: { type: string; message: string }, options: object): ApplicationFailure {
  const error = ApplicationFailure.create({
    type,
    message: isEncrypted() ? ENCRYPTED_MESSAGE : brief(sanitise(message), 500),
    ...options,
  });
  error.stack = '';
  // The SDK hands the failure to the host's logger, which would print the conversation in it.
  return Object.defineProperty(error, 'details', { enumerable: false });
}
