/** Node's timers reach little further. */
export const MAX_TIMER_MS = 24 * 86_400_000;

export class TimeoutError extends Error {
  override readonly name = 'TimeoutError';
}

/**
 * Aborts with a `TimeoutError` when the time is up, or along with `outer`. It stands in for `AbortSignal.timeout`,
 * which Node 20 can collect before it fires if only `AbortSignal.any` holds it.
 */
export class Deadline extends AbortController implements Disposable {
  #timer: NodeJS.Timeout | undefined;

  constructor(ms: number, outer?: AbortSignal) {
    super();
    outer?.throwIfAborted();
    outer?.addEventListener('abort', () => this.abort(outer.reason), { once: true });
    this.restart(ms);
  }

  restart(ms: number): void {
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.abort(new TimeoutError(`it timed out after ${ms / 1000} s`)), ms);
  }

  [Symbol.dispose](): void {
    clearTimeout(this.#timer);
  }
}
