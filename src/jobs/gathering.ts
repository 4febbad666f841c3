/** How long requests wait for each other, so that they share a message batch. */

/** A request spends at most this part of its time here. */
const GATHERING_SHARE = 1 / 50;
const QUIET_MS = 1000;
const RECENT_MS = 600_000;

export class Gathering {
  #current: { count: number; grewAt: number; endsAt: number } | undefined;
  #submittedAt: number[] = [];

  /** When `count` waiting requests should leave: once no more have come for a while, or the first has waited enough. */
  findDueTime(count: number, firstUntil: number, now: number): number {
    const patienceMs = Math.max(QUIET_MS, (firstUntil - now) * GATHERING_SHARE);
    const current = (this.#current ??= { count: 0, grewAt: now, endsAt: now + patienceMs });
    if (count > current.count) current.grewAt = now;
    current.count = count;
    // Requests that trickle in would each get a message batch, so every recent one makes the next wait longer.
    this.#submittedAt = this.#submittedAt.filter((at) => at > now - RECENT_MS);
    const quietMs = QUIET_MS * 1.25 ** this.#submittedAt.length;
    return Math.min(current.grewAt + quietMs, current.endsAt);
  }

  noteSubmission(now: number): void {
    this.#submittedAt.push(now);
  }

  reset(): void {
    this.#current = undefined;
  }
}
