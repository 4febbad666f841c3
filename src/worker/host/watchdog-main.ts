// This thread watches the main one. Nothing can interrupt a blocked thread, so the last resort is to end the process.
import { writeSync } from 'node:fs';
import { parentPort, workerData } from 'node:worker_threads';
import { BLOCKED, UNBLOCKED } from '../../embedded/protocol.js';
import { LOOP_COUNT, BlockDetector, type CallUpdate, RUNNING_CALL, TICK_MS, type BlockChange } from './blocks.js';

const ENTRIES = {
  blocked: { level: 'warn', msg: BLOCKED },
  unblocked: { level: 'info', msg: UNBLOCKED },
  overdue: { level: 'error', msg: 'Ending the worker, because a call has blocked it past its timeout' },
};

const shared = workerData as Int32Array;
const detector = new BlockDetector();

/** A thread's `process.stderr` passes through the main thread, so this writes to the descriptor. */
function log({ type, ...blocker }: BlockChange): void {
  const entry = { ...ENTRIES[type], time: new Date().toISOString(), pid: process.pid, ...blocker };
  try {
    writeSync(2, `${JSON.stringify(entry)}\n`);
  } catch {
    // Whoever read the output may be gone.
  }
}

parentPort?.on('message', (update: CallUpdate) => detector.update(update));
setInterval(() => {
  const change = detector.tick(Atomics.load(shared, LOOP_COUNT), Atomics.load(shared, RUNNING_CALL));
  if (change) log(change);
  if (change?.type === 'overdue') process.kill(process.pid, 'SIGKILL');
}, TICK_MS);
