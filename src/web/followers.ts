import { setTimeout as sleep } from 'node:timers/promises';
import { LRUCache } from 'lru-cache';
import type { Longhaul, RunEvent } from '../client/index.js';
import { Feed } from './feed.js';
import { Place } from './place.js';
import type { View } from './redact.js';

/** Each look at a run takes time from the server that runs it, so all readers together take 100 a second. */
const MS_PER_LOOK = 10;
/** Live text costs the server a heartbeat for each piece. With more readers at work than this, none asks for it. */
const MAX_LIVE_READERS = 25;

/** Gives all who follow one run the same reader. */
export class Followers {
  readonly #feeds = new Map<string, Feed>();
  #nextTurn = 0;
  /** The runs whose feeds have lately asked for a turn, which that of a quiet run does not. */
  readonly #working = new LRUCache<string, true>({ max: MAX_LIVE_READERS + 1, ttl: 3000 });

  constructor(
    private readonly client: Longhaul,
    private readonly view: View,
  ) {}

  /** The run's events from that step on, until it ends. It throws once the signal aborts. */
  follow(id: string, { fromStep, signal }: { fromStep?: number; signal: AbortSignal }): AsyncIterable<RunEvent> {
    return this.followFrom(id, new Place(fromStep), signal);
  }

  /** Moves the place on with each event. */
  async *followFrom(id: string, place: Place, signal: AbortSignal): AsyncGenerator<RunEvent> {
    joining: for (;;) {
      signal.throwIfAborted();
      for await (const round of this.#findFeed(id, place.restart()).follow(signal)) {
        for (const event of place.take(round)) {
          yield event;
          if (event.type === 'rewind') continue joining;
        }
        if (round.live.some(({ type }) => type === 'end')) return;
      }
    }
  }

  /** A feed that begins too late gives way to a new one, which its followers then join. */
  #findFeed(id: string, fromStep: number): Feed {
    const open = this.#feeds.get(id);
    if (open && open.fromStep <= fromStep) return open;
    open?.close();
    const host = {
      view: this.view,
      awaitTurn: () => this.#awaitTurn(id),
      isCrowded: () => [...this.#working.keys()].length > MAX_LIVE_READERS,
      onClose: () => {
        this.#feeds.delete(id);
        this.#working.delete(id);
      },
    };
    const feed = new Feed(this.client.get(id), fromStep, host);
    this.#feeds.set(id, feed);
    return feed;
  }

  async #awaitTurn(id: string): Promise<void> {
    this.#working.set(id, true);
    const waitMs = this.#nextTurn - performance.now();
    this.#nextTurn = performance.now() + Math.max(0, waitMs) + MS_PER_LOOK;
    if (waitMs > 0) await sleep(waitMs);
  }
}
