// The main thread shows the watchdog that it is alive, and whose code it is running.
import { createHook } from 'node:async_hooks';
import { Worker } from 'node:worker_threads';
import { asyncLocalStorage as activities } from '@temporalio/activity';
import { currentUserCall, type UserCall } from '../../agent/user-code.js';
import { workByActivity } from '../telemetry/work.js';
import { LOOP_COUNT, type CallUpdate, RUNNING_CALL, TICK_MS } from './blocks.js';

const shared = new Int32Array(new SharedArrayBuffer(2 * Int32Array.BYTES_PER_ELEMENT));
const ids = new WeakMap<UserCall, number>();
let lastId = 0;
let thread: Worker | undefined;

/** Tells the watchdog of a call whose code is about to run. The first call starts the watchdog. */
export function watchCall(call: UserCall): Disposable {
  const tell = (update: CallUpdate) => (thread ??= startThread()).postMessage(update);
  const id = (lastId = (lastId % 2 ** 30) + 1);
  const activity = activities.getStore();
  const runId = activity?.info.workflowExecution?.workflowId;
  tell({ id, began: { runId, tool: activity && workByActivity.get(activity)?.tool, timeoutMs: call.timeoutMs } });
  ids.set(call, id);
  Atomics.store(shared, RUNNING_CALL, id);
  return { [Symbol.dispose]: () => tell({ id }) };
}

function startThread(): Worker {
  setInterval(() => Atomics.add(shared, LOOP_COUNT, 1), TICK_MS / 2).unref();
  // This runs before every callback and every continuation of a promise.
  createHook({
    before() {
      const call = currentUserCall();
      Atomics.store(shared, RUNNING_CALL, (call && ids.get(call)) ?? 0);
    },
  }).enable();
  // The thread needs none of the loaders that the process was started with.
  const options = { workerData: shared, execArgv: [], env: {} };
  const started = new Worker(new URL('watchdog-main.js', import.meta.url), options);
  started.unref();
  return started;
}
