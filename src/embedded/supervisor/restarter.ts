import { backOff } from '../../common/backoff.js';
import { errorMessage } from '../../common/errors.js';
import type { LogFile } from '../log-file.js';

const STABLE_MS = 2000;

/** Restarts a process at once if it had been running well, and ever more slowly if it keeps failing. */
export class Restarter {
  #failures = 0;
  #timer?: NodeJS.Timeout;

  constructor(
    private readonly log: LogFile,
    private readonly restart: () => void,
  ) {}

  afterExit(reason: string, startedAt: number): void {
    if (performance.now() - startedAt > STABLE_MS) this.#failures = 0;
    this.#schedule(reason, 2000);
  }

  afterFailedStart(error: unknown): void {
    this.#schedule(errorMessage(error), 30_000);
  }

  #schedule(reason: string, maxMs: number): void {
    const restartInMs = this.#failures === 0 ? 0 : backOff(this.#failures, { firstMs: 100, maxMs });
    this.#failures++;
    this.log.write('supervisor', 'warn', reason, { restartInMs });
    clearTimeout(this.#timer);
    this.#timer = setTimeout(this.restart, restartInMs);
  }
}
