import type { Client } from '@temporalio/client';
import { LRUCache } from 'lru-cache';
import { readLog } from '../history/calls.js';
import { RunReader } from '../history/reader.js';
import type { Logged } from '../log/log.js';
import { jsonLength } from './logs.js';

const CACHE_BYTES = 96e6;

/** The whole logs of any runs. Its readers keep their place, so no event is read twice. */
export class RunLogs {
  readonly #runs = new LRUCache<string, { reader: RunReader; log: Logged[]; hasEnded: boolean }>({
    maxSize: CACHE_BYTES,
    // However long a fork and its origin are, both stay.
    sizeCalculation: ({ log }) =>
      Math.min(
        log.reduce((sum, { entry }) => sum + jsonLength(entry) + 200, 1000),
        CACHE_BYTES / 4,
      ),
  });

  /** With `hasEnded`, the caller knows that the log will not grow any more. */
  async read(client: Client, id: string, hasEnded = false): Promise<Logged[]> {
    const known = this.#runs.get(id);
    if (known?.hasEnded && hasEnded) return known.log;
    const reader = known?.reader ?? new RunReader(client, id);
    const log = await readLog(reader);
    this.#runs.set(id, { reader, log, hasEnded });
    return log;
  }
}
