import { setTimeout as sleep } from 'node:timers/promises';

const GAP_MS = { least: 10, most: 40 };

/** Spaces out the looks at followed runs, since each takes time from the server that runs them. */
export class Turns {
  #next = 0;
  #quickestMs = Infinity;
  #latelyMs = 0;

  /** A look that takes longer than the quickest has queued in a busy server. A distant server alone widens no gap. */
  get gapMs(): number {
    return Math.min(Math.max((this.#latelyMs - this.#quickestMs) / 2, GAP_MS.least), GAP_MS.most);
  }

  noteLook(ms: number): void {
    this.#quickestMs = Math.min(this.#quickestMs, ms);
    this.#latelyMs += (ms - this.#latelyMs) / 10;
  }

  async take(): Promise<void> {
    const waitMs = this.#next - performance.now();
    this.#next = performance.now() + Math.max(0, waitMs) + this.gapMs;
    if (waitMs > 0) await sleep(waitMs);
  }
}
