import { setTimeout as sleep } from 'node:timers/promises';
import { awaitClose } from '../history/live.js';
import type { RunReader, Snapshot } from '../history/reader.js';
import { awaitEndHook } from './end-hook.js';
import { type Link, listener, retryRead } from './link.js';

export interface WatchOptions {
  signal?: AbortSignal;
  /** The longest pause between two looks at a busy run. Its end is seen at once. Default 100. */
  maxPauseMs?: number;
  /** How soon to look again although history has not grown. Without it, a quiet run costs one held request. */
  pollMs?(snapshot: Snapshot): number | undefined;
  /** Called as each look begins. Once its promise resolves, a quiet run is looked at again. */
  onLook?(): Promise<void>;
}

/** The run as it stands, and again whenever its history grows, until it ends. */
export async function* watch(link: Link, reader: RunReader, options: WatchOptions = {}): AsyncGenerator<Snapshot> {
  const left = new AbortController();
  const signal = AbortSignal.any([link.closed, left.signal, ...(options.signal ? [options.signal] : [])]);
  const began = performance.now();
  const grows = listener(link, signal, (current: Snapshot['current']) => current.readMore());
  const closes = listener(link, signal, ({ id, runId }: Snapshot['current']) => awaitClose(link.temporal, id, runId));
  try {
    for (;;) {
      const asked = options.onLook ? [options.onLook()] : [];
      const snapshot = await retryRead(link, signal, () => reader.snapshot());
      const { current, ending } = snapshot;
      const seen = current.log.length;
      if (ending) await awaitEndHook(link.temporal, snapshot.description, { signal });
      yield snapshot;
      if (ending) return;
      // A busy run is read in batches, since each read takes time from the server that runs it.
      const pauseMs = Math.min(options.maxPauseMs ?? 100, (performance.now() - began) / 10);
      const closing = pauseMs > 100 ? [closes(current)] : [];
      await Promise.race([sleep(pauseMs, undefined, { signal }).catch(() => {}), ...closing]);
      // Another user of this reader may have read on meanwhile.
      if (current.ending || current.log.length > seen) continue;
      const pollMs = options.pollMs?.(snapshot);
      const polled = pollMs === undefined ? [] : [sleep(pollMs, undefined, { ref: false })];
      await Promise.race([grows(current), ...asked, ...polled]);
    }
  } finally {
    left.abort();
  }
}
