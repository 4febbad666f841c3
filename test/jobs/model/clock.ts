/** Simulated time and seeded chance. */
export class Clock {
  now = 1_000_000;
  #events = [];
  #state;

  constructor(seed) {
    this.#state = seed;
  }

  /** From 0 up to 1. */
  random() {
    this.#state = (this.#state * 48_271) % 2_147_483_647;
    return this.#state / 2_147_483_647;
  }

  chance = (share) => this.random() < share;
  upTo = (most) => Math.ceil(this.random() * most);
  pick = (list) => list[this.upTo(list.length) - 1];

  after(ms, action) {
    const at = this.now + Math.max(1, Math.ceil(ms));
    this.#events.splice(this.#events.findLastIndex((event) => event.at > at) + 1, 0, { at, action });
  }

  /** Runs the next event. False if there is none. */
  tick() {
    const event = this.#events.pop();
    if (!event) return false;
    this.now = event.at;
    event.action();
    return true;
  }
}
