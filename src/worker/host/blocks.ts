import type { Blocker } from '../../embedded/protocol.js';

export const TICK_MS = 1000;
/** The places in shared memory: a count that grows while the event loop turns, and the id of the call that it runs. */
export const [BEATS, ON_THREAD] = [0, 1];

const BLOCKED_AFTER_MS = 3000;
/** A call that returns this soon after its timeout spares the other calls in its process. */
const GRACE_MS = 5000;
/** For code that belongs to no open call, such as a timer that a tool left behind. */
const STRAY_TIMEOUT_MS = 60_000;

/** A call has begun or, without `began`, has ended. */
export interface CallNews {
  id: number;
  began?: Blocker & { timeoutMs: number };
}

export interface Verdict extends Blocker {
  type: 'blocked' | 'unblocked' | 'overdue';
}

/** Judges whether the main thread is blocked. It counts ticks and reads no clock, so a suspend is no block. */
export class Blocks {
  readonly #calls = new Map<number, Blocker & { deadline: number }>();
  #now = 0;
  #beats?: number;
  #silentMs = 0;
  #overdueMs = 0;
  #reported?: number;

  hear({ id, began }: CallNews): void {
    if (!began) return void this.#calls.delete(id);
    const { timeoutMs, ...blocker } = began;
    this.#calls.set(id, { ...blocker, deadline: this.#now + timeoutMs });
  }

  /** Says what has changed, if anything. */
  tick(beats: number, onThread: number): Verdict | undefined {
    this.#now += TICK_MS;
    if (beats !== this.#beats) return this.#moved(beats);
    this.#silentMs += TICK_MS;
    if (this.#isOverdue(onThread)) this.#overdueMs += TICK_MS;
    const { runId, tool } = this.#calls.get(onThread) ?? {};
    if (this.#overdueMs > GRACE_MS) return { type: 'overdue', runId, tool };
    if (this.#silentMs < BLOCKED_AFTER_MS || this.#reported === onThread) return undefined;
    this.#reported = onThread;
    return { type: 'blocked', runId, tool };
  }

  #moved(beats: number): Verdict | undefined {
    const wasBlocked = this.#reported !== undefined;
    this.#beats = beats;
    this.#silentMs = this.#overdueMs = 0;
    this.#reported = undefined;
    return wasBlocked ? { type: 'unblocked' } : undefined;
  }

  #isOverdue(onThread: number): boolean {
    const isPast = ({ deadline }: { deadline: number }) => deadline < this.#now;
    const call = this.#calls.get(onThread);
    // Code of no known call may be working for any open one, as a callback of a shared connection does.
    return call ? isPast(call) : this.#silentMs > STRAY_TIMEOUT_MS && [...this.#calls.values()].every(isPast);
  }
}
