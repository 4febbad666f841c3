import { signal } from '@preact/signals';
import { useEffect, useRef, useState } from 'preact/hooks';
import { request } from './api.js';

export const isVisible = signal(!document.hidden);
document.addEventListener('visibilitychange', () => (isVisible.value = !document.hidden));

export interface Load<T> {
  value?: T;
  error?: Error;
  reload: () => void;
}

export interface Refresh {
  /** The pause before it loads again, in ms. */
  every?: number;
  /** It loads again when this changes. */
  version?: unknown;
}

interface LoadOptions<T> extends Refresh {
  read?: (response: Response) => Promise<T>;
}

const MIN_PAUSE_MS = 300;
const RETRY_MS = 5000;

/** Has one request in flight at most. The last value stays while a later request fails. */
export function useLoad<T>(
  path: string,
  { every, version, read = (response) => response.json() }: LoadOptions<T> = {},
): Load<T> {
  const [state, setState] = useState<{ path?: string; value?: T; error?: Error }>({});
  const wake = useRef(() => {});
  const pause = isVisible.value ? every : undefined;
  useEffect(() => {
    const left = new AbortController();
    async function poll() {
      while (!left.signal.aborted) {
        const woken = new Promise<void>((resolve) => (wake.current = resolve));
        const outcome = await request(path, { signal: left.signal })
          .then(read)
          .then((value) => ({ value, error: undefined }))
          .catch((error: Error) => ({ error }));
        if (left.signal.aborted) return;
        setState((last) => ({ ...(last.path === path && last), path, ...outcome }));
        const ms = outcome.error ? RETRY_MS : pause;
        await Promise.all([sleep(MIN_PAUSE_MS), ms ? Promise.race([woken, sleep(ms)]) : woken]);
      }
    }
    void poll();
    return () => left.abort();
  }, [path, pause]);
  useEffect(() => () => wake.current(), [version]);
  return { ...(state.path === path && state), reload: () => wake.current() };
}

export const sleep = (ms: number): Promise<void> => new Promise((resolve) => setTimeout(resolve, ms));

/** Runs what a button does, and keeps its error for the page to show. */
export function useAction() {
  const [state, setState] = useState<{ isBusy?: boolean; error?: Error }>({});
  function run(work: () => Promise<unknown>): void {
    if (state.isBusy) return;
    setState({ isBusy: true });
    work().then(
      () => setState({}),
      (error: Error) => setState({ error }),
    );
  }
  return { ...state, run };
}
