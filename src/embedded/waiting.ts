import { setTimeout as sleep } from 'node:timers/promises';

/** The first truthy answer of `check`, or `undefined` once the time is up. */
export async function pollFor<T>(check: () => T | Promise<T>, timeoutMs: number): Promise<T | undefined> {
  for (const deadline = performance.now() + timeoutMs; performance.now() < deadline; await sleep(10)) {
    const answer = await check();
    if (answer) return answer;
  }
  return undefined;
}

const STABLE_MS = 2000;

/** Restarts at once what had been running well, and ever more slowly what keeps failing. */
export class Backoff {
  #failures = 0;

  afterExit(uptimeMs: number): number {
    if (uptimeMs > STABLE_MS) this.#failures = 0;
    return this.#next(2000);
  }

  afterFailedStart(): number {
    return this.#next(30_000);
  }

  #next(longestMs: number): number {
    return Math.min(longestMs, 100 * (2 ** this.#failures++ - 1));
  }
}
