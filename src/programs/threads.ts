/** A worker's threads for programs. One is enough for many, and another starts only while it is held up. */
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { Worker } from 'node:worker_threads';
import { LRUCache } from 'lru-cache';
import { Deadline } from '../common/deadline.js';
import { built } from '../common/dist.js';
import { LIMITS, TOO_SLOW } from './limits.js';
import type { TurnEnd, TurnRequest, TurnResponse } from './turn.js';

const MAX_THREADS = 16;
const HELD_UP_MS = 250;
const IDLE_MS = 600_000;
/** The engine cannot stop itself inside one long built-in operation. */
const KILL_MS = LIMITS.computeMs * 1.5;

export class Thread {
  isAlive = true;
  /** Whoever has the thread now, and since when. */
  use: { since: number; done: Promise<unknown> } | undefined;
  // The host's flags may load modules that a thread cannot.
  readonly #worker = new Worker(built('programs/thread-main.js'), { execArgv: [] });
  readonly #idle = setTimeout(() => this.#end(), IDLE_MS).unref();

  constructor() {
    this.#worker.on('error', () => this.#end()).unref();
  }

  /** Gives nothing if the thread does not have the program. */
  async take(request: TurnRequest, signal: AbortSignal): Promise<TurnEnd | undefined> {
    signal.throwIfAborted();
    this.#idle.refresh();
    using deadline = new Deadline(KILL_MS, signal);
    try {
      this.#worker.postMessage(request);
      const [{ end }] = (await once(this.#worker, 'message', { signal: deadline.signal })) as [TurnResponse];
      return end;
    } catch (error) {
      this.#end();
      if (signal.aborted || !deadline.signal.aborted) throw error;
      return { type: 'failed', reason: TOO_SLOW, log: '' };
    }
  }

  #end(): void {
    this.isAlive = false;
    clearTimeout(this.#idle);
    void this.#worker.terminate();
  }
}

export class Threads {
  #threads: Thread[] = [];
  readonly #homes = new LRUCache<string, Thread>({ max: 10_000 });

  /** Lends a thread: if it can, the one that last had the program with this key. */
  async lend<T>(key: string, signal: AbortSignal, work: (thread: Thread) => Promise<T>): Promise<T> {
    for (;;) {
      signal.throwIfAborted();
      const thread = this.#choose(key);
      if (thread && !thread.use) {
        this.#homes.set(key, thread);
        const result = work(thread).finally(() => (thread.use = undefined));
        thread.use = { since: performance.now(), done: result.catch(() => 'its borrower gets the error') };
        return result;
      }
      await Promise.race([sleep(HELD_UP_MS), ...(thread?.use ? [thread.use.done] : [])]);
    }
  }

  #choose(key: string): Thread | undefined {
    this.#threads = this.#threads.filter(({ isAlive }) => isAlive);
    const isMoving = (thread?: Thread) =>
      thread?.isAlive && (!thread.use || performance.now() - thread.use.since < HELD_UP_MS);
    const found = [this.#homes.get(key), ...this.#threads].find(isMoving);
    if (found || this.#threads.length >= MAX_THREADS) return found;
    this.#threads.push(new Thread());
    return this.#threads.at(-1);
  }
}
