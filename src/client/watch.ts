import { setTimeout as sleep } from 'node:timers/promises';
import type { RunReader, Snapshot } from '../history/reader.js';
import { type Link, retryRead } from './link.js';

interface WatchOptions {
  signal?: AbortSignal;
  /** How soon to look again although history has not grown. Without it, a quiet run costs one held request. */
  pollMs?(snapshot: Snapshot): number | undefined;
}

/** The run as it stands, and again whenever its history grows, until it ends. */
export async function* watch(link: Link, reader: RunReader, options: WatchOptions = {}): AsyncGenerator<Snapshot> {
  const left = new AbortController();
  const signal = AbortSignal.any([link.closed, left.signal, ...(options.signal ? [options.signal] : [])]);
  const began = performance.now();
  let growth: Promise<void> | undefined;
  try {
    for (;;) {
      const snapshot = await retryRead(link, signal, () => reader.snapshot());
      const { current, ending } = snapshot;
      const seen = current.log.length;
      yield snapshot;
      if (ending) return;
      // A busy run is read in batches, since each read takes time from the server that runs it.
      await sleep(Math.min(100, (performance.now() - began) / 20));
      // Another user of this reader may have read on meanwhile.
      if (current.ending || current.log.length > seen) continue;
      // What goes wrong with it will go wrong with the next snapshot too.
      growth ??= retryRead(link, signal, () => current.readMore())
        .catch(() => sleep(100))
        .finally(() => (growth = undefined));
      const pollMs = options.pollMs?.(snapshot);
      await (pollMs === undefined ? growth : Promise.race([growth, sleep(pollMs, undefined, { ref: false })]));
    }
  } finally {
    left.abort();
  }
}
