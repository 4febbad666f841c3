/** Each heartbeat is a synced write, and on Temporal Cloud a billed action. This decides when one is worth it. */

/** Well within the heartbeat timeout of 5 s. */
const REGULAR_MS = 2900;
/** A step that ends this quickly sends none. */
const SOON_MS = 50;
/** The server tells an activity of a cancel only in its answer to a heartbeat. */
const CANCEL = { everyMs: 100, forMs: 3000 };

export class Heartbeats {
  #timer: NodeJS.Timeout | undefined;
  #due = Infinity;
  #hurryUntil = 0;
  #holders = 0;

  constructor(private readonly send: () => void) {}

  /** Keeps them coming until the returned value is disposed. */
  keepUp(): Disposable {
    this.#holders++;
    this.#sendWithin(REGULAR_MS);
    return { [Symbol.dispose]: () => --this.#holders === 0 && this.restart() };
  }

  sendSoon(): void {
    this.#sendWithin(SOON_MS);
  }

  expectCancel(): void {
    this.#hurryUntil = performance.now() + CANCEL.forMs;
    this.sendSoon();
  }

  /** Starts the pause before the next one again, because one is going out now. */
  restart(): void {
    clearTimeout(this.#timer);
    this.#due = Infinity;
    this.#sendWithin(performance.now() < this.#hurryUntil ? CANCEL.everyMs : REGULAR_MS);
  }

  #sendWithin(ms: number): void {
    if (this.#holders === 0 || performance.now() + ms >= this.#due) return;
    clearTimeout(this.#timer);
    this.#due = performance.now() + ms;
    this.#timer = setTimeout(() => (this.restart(), this.send()), ms);
  }
}
