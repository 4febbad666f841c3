import type { Blocker } from '../../embedded/protocol.js';

export const TICK_MS = 1000;
/** Shared memory holds a count that grows while the event loop runs, and the id of the call that it is running. */
export const [LOOP_COUNT, RUNNING_CALL] = [0, 1];

const BLOCKED_AFTER_MS = 3000;
/** A call that returns this soon after its timeout spares the other calls in its process. */
const GRACE_MS = 5000;
/** This timeout is for code that belongs to no open call, such as a timer that a tool left behind. */
const STRAY_TIMEOUT_MS = 60_000;

/** Says that a call has begun or, without `began`, that it has ended. */
export interface CallUpdate {
  id: number;
  began?: Blocker & { timeoutMs: number };
}

export interface BlockChange extends Blocker {
  type: 'blocked' | 'unblocked' | 'overdue';
}

/** Detects whether the main thread is blocked. It counts ticks, since by the clock a suspend looks like a block. */
export class BlockDetector {
  readonly #calls = new Map<number, Blocker & { deadline: number }>();
  #now = 0;
  #loopCount?: number;
  #silentMs = 0;
  #overdueMs = 0;
  #reported?: number;

  update({ id, began }: CallUpdate): void {
    if (!began) return void this.#calls.delete(id);
    const { timeoutMs, ...blocker } = began;
    this.#calls.set(id, { ...blocker, deadline: this.#now + timeoutMs });
  }

  /** Says what has changed, if anything. */
  tick(loopCount: number, runningCall: number): BlockChange | undefined {
    this.#now += TICK_MS;
    if (loopCount !== this.#loopCount) return this.#reset(loopCount);
    this.#silentMs += TICK_MS;
    if (this.#isOverdue(runningCall)) this.#overdueMs += TICK_MS;
    const { runId, tool } = this.#calls.get(runningCall) ?? {};
    if (this.#overdueMs > GRACE_MS) return { type: 'overdue', runId, tool };
    if (this.#silentMs < BLOCKED_AFTER_MS || this.#reported === runningCall) return undefined;
    this.#reported = runningCall;
    return { type: 'blocked', runId, tool };
  }

  #reset(loopCount: number): BlockChange | undefined {
    const wasBlocked = this.#reported !== undefined;
    this.#loopCount = loopCount;
    this.#silentMs = this.#overdueMs = 0;
    this.#reported = undefined;
    return wasBlocked ? { type: 'unblocked' } : undefined;
  }

  #isOverdue(runningCall: number): boolean {
    const isPast = ({ deadline }: { deadline: number }) => deadline < this.#now;
    const call = this.#calls.get(runningCall);
    // Code of no known call may be working for any open one, as a callback of a shared connection does.
    return call ? isPast(call) : this.#silentMs > STRAY_TIMEOUT_MS && [...this.#calls.values()].every(isPast);
  }
}
