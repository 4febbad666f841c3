import { runUserCode } from './user-code.js';

export class TimeoutError extends Error {
  override readonly name = 'TimeoutError';
}

/** Settles with the work or at the deadline, whether or not the work heeds its signal. */
export async function within<T>(
  ms: number,
  work: (signal: AbortSignal) => T,
  outer?: AbortSignal,
): Promise<Awaited<T>> {
  outer?.throwIfAborted();
  const controller = new AbortController();
  const timer = setTimeout(() => controller.abort(new TimeoutError(`it timed out after ${ms / 1000} s`)), ms);
  outer?.addEventListener('abort', () => controller.abort(outer.reason), { once: true });
  const { signal } = controller;
  const aborted = new Promise<never>((_, reject) => signal.addEventListener('abort', () => reject(signal.reason)));
  try {
    return await Promise.race([aborted, runUserCode(() => work(signal), ms, controller)]);
  } finally {
    clearTimeout(timer);
  }
}
