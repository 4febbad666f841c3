// All runs share a worker's process, so a user's code must not be able to end it, or to hold its thread unnoticed.
import { AsyncLocalStorage, AsyncResource } from 'node:async_hooks';
import { syncBuiltinESMExports } from 'node:module';
import pTimeout from 'p-timeout';
import { Deadline } from '../common/deadline.js';

/** One call of a user's function, with the timers and callbacks that it starts. */
export interface UserCall {
  timeoutMs: number;
  controller: AbortController;
  isOver: boolean;
}

/** Is called before a call's code runs. What it returns is disposed of when the call ends. */
type Observer = (call: UserCall) => Disposable | undefined;

class ExitRefused extends Error {}

const calls = new AsyncLocalStorage<UserCall | undefined>();
let observer: Observer | undefined;
let ownsProcess = false;
let isGuarded = false;

export const currentUserCall = (): UserCall | undefined => calls.getStore();

/**
 * Settles with the work or at the timeout, whether or not the work obeys its signal. If the work calls `process.exit`
 * or `process.abort`, that call throws, and the signal aborts with the error.
 */
export async function runUserCode<T>(
  timeoutMs: number,
  work: (signal: AbortSignal) => T,
  outer?: AbortSignal,
): Promise<Awaited<T>> {
  guardExits();
  using controller = new Deadline(timeoutMs, outer);
  const { signal } = controller;
  const call = { timeoutMs, controller, isOver: false };
  const result = calls.run(call, async () => {
    // Whatever listens to the signal is the user's code too.
    controller.abort = AsyncResource.bind(controller.abort.bind(controller));
    using _observed = observer?.(call);
    try {
      return await work(signal);
    } finally {
      call.isOver = true;
    }
  });
  return await pTimeout(result, { milliseconds: Infinity, signal });
}

/** Call this in a process that is only a worker, before the config loads and can keep the real `process.exit`. */
export function superviseUserCode(observe?: Observer): void {
  guardExits();
  ownsProcess = true;
  observer = observe;
}

function guardExits(): void {
  if (isGuarded) return;
  isGuarded = true;
  process.exit = guard('exit', process.exit.bind(process));
  process.abort = guard('abort', process.abort.bind(process));
  // A refused exit in a timer becomes an uncaught exception, which must not end the process either. The handlers of
  // other events, such as a signal, belong to no call and may end it.
  const emit = process.emit.bind(process) as (...args: unknown[]) => boolean;
  Object.assign(process, {
    emit: (...args: unknown[]) => args[1] instanceof ExitRefused || calls.run(undefined, emit, ...args),
  });
  syncBuiltinESMExports();
}

function guard<Args extends unknown[]>(name: string, end: (...args: Args) => never): (...args: Args) => never {
  return (...args) => {
    const call = currentUserCall();
    // The host program may exit from a callback that inherited an ended call's context, such as a shared connection's.
    if (!call || (call.isOver && !ownsProcess)) return end(...args);
    const error = new ExitRefused(
      `The code called process.${name}(${args.join()}), which would stop every run. It should return or throw instead.`,
    );
    call.controller.abort(error);
    throw error;
  };
}
