import { setTimeout as sleep } from 'node:timers/promises';

const RETRY_MS = 25;

interface Terms {
  /** A lock whose holder has given no sign of life for this long is taken over. */
  staleMs?: number;
  /** Ends the wait for the lock. */
  signal?: AbortSignal;
}

/** Does `work` while no other process has the lock, which is a folder at `path`. */
export async function whileLocked<T>(path: string, work: () => Promise<T>, terms: Terms = {}): Promise<T> {
  const { staleMs = 10_000, signal } = terms;
  // Loading it makes the process exit on some signals, which only a process that needs a lock should have to bear.
  const { lock } = await import('proper-lockfile');
  const options = { lockfilePath: path, realpath: false, stale: staleMs, onCompromised: () => {} };
  for (;;) {
    const release = await lock(path, options).catch((error: NodeJS.ErrnoException) => {
      if (error.code !== 'ELOCKED') throw error;
    });
    if (release) return work().finally(() => release().catch(() => {}));
    await sleep(RETRY_MS, undefined, { signal });
  }
}
