// The watchdog's thread. Nothing can interrupt a blocked main thread, so the last resort is to end the process.
import { writeSync } from 'node:fs';
import { parentPort, workerData } from 'node:worker_threads';
import { BLOCKED, UNBLOCKED } from '../../embedded/protocol.js';
import { BEATS, Blocks, type CallNews, ON_THREAD, TICK_MS, type Verdict } from './blocks.js';

const ENTRIES = {
  blocked: { level: 'warn', msg: BLOCKED },
  unblocked: { level: 'info', msg: UNBLOCKED },
  overdue: { level: 'error', msg: 'Ending the worker, because a call has blocked it past its timeout' },
};

const shared = workerData as Int32Array;
const blocks = new Blocks();

/** A thread's `process.stderr` passes through the main thread, so this writes to the descriptor. */
function log({ type, ...blocker }: Verdict): void {
  const entry = { ...ENTRIES[type], time: new Date().toISOString(), pid: process.pid, ...blocker };
  try {
    writeSync(2, `${JSON.stringify(entry)}\n`);
  } catch {
    // Whoever read the output may be gone.
  }
}

parentPort?.on('message', (news: CallNews) => blocks.hear(news));
setInterval(() => {
  const verdict = blocks.tick(Atomics.load(shared, BEATS), Atomics.load(shared, ON_THREAD));
  if (verdict) log(verdict);
  if (verdict?.type === 'overdue') process.kill(process.pid, 'SIGKILL');
}, TICK_MS);
