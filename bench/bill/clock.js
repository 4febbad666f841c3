// Simulated time, in milliseconds.
export class Clock {
  now = 0;
  /** The latest first, so that the next is cheap to take. */
  #events = [];

  after(ms, action) {
    const at = this.now + ms;
    let [low, high] = [0, this.#events.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if (this.#events[middle].at > at) low = middle + 1;
      else high = middle;
    }
    this.#events.splice(low, 0, { at, action });
  }

  runWhile(goesOn) {
    for (let event; goesOn() && (event = this.#events.pop());) {
      this.now = event.at;
      event.action();
    }
  }
}
