/** The fence keeps a body that is not idempotent from beginning twice. It is a mark in the heartbeat details. */
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { getConverter, describe } from '../history/live.js';
import { decode } from '../history/payloads/decode.js';
import { type Checkpoint, TryAgain } from '../log/attempt.js';
import { readCheckpoint } from '../log/migrate.js';
import type { ActivityAttempt } from './attempt.js';

/**
 * Marks the body as begun, and waits until the server has the mark: a plain heartbeat would be lost in a crash. An
 * idempotent call's first try spares the round trip.
 */
export async function fence(
  attempt: ActivityAttempt,
  { timeoutMs, idempotent }: { timeoutMs: number; idempotent: boolean },
): Promise<void> {
  const running = { worker: announce(), until: Date.now() + timeoutMs };
  const mark = { running, starts: (attempt.checkpoint.starts ?? 0) + 1, ifCutOff: undefined };
  if (!idempotent || attempt.context.info.attempt > 1) return attempt.record(mark);
  Object.assign(attempt.checkpoint, mark);
  attempt.hasBegun = true;
}

/** Hands the task back while the body is still running in another worker, which will take it up when it gets it. */
export async function giveWayToOwner({ running }: Checkpoint): Promise<void> {
  if (running && Date.now() < running.until && (await isAnotherLiveWorker(running.worker))) {
    throw new TryAgain('The call is still running in another worker.', 250);
  }
}

/**
 * What the previous attempt left. A task without heartbeat details does not prove that there was no mark: the server
 * omits them when it repeats a start, and resetting an activity erases them. `previous` is the latest attempt in this
 * process, if that never began.
 */
export async function recoverCheckpoint(attempt: ActivityAttempt, previous?: ActivityAttempt): Promise<Checkpoint> {
  const { info } = attempt.context;
  // A reset starts the count of attempts again, but it cannot undo that the task was scheduled anew.
  const isFirst = info.attempt === 1 && info.currentAttemptScheduledTimestampMs - info.scheduledTimestampMs < 100;
  const stored = (info.heartbeatDetails as Checkpoint | undefined) ?? (isFirst ? {} : await askServer(attempt));
  const isOurs = !stored || stored.running?.worker === thisWorker;
  const known =
    isOurs && previous?.context.info.attempt === info.attempt - 1 && (await previous.recovery?.catch(() => undefined));
  return readCheckpoint(known || stored || { running: { worker: 'unknown', until: 0 }, starts: 1 });
}

async function askServer({ client, runId, execution, context }: ActivityAttempt): Promise<Checkpoint | undefined> {
  const pending = (await describe(client, runId, execution))?.pendingActivities ?? [];
  const activity = pending.find(({ activityId }) => activityId === context.info.activityId);
  return decode<Checkpoint>(getConverter(client), activity?.heartbeatDetails);
}

/**
 * A socket that says this process is alive. The kernel answers for it while a tool blocks the event loop, and stops
 * the moment that the process dies, which a process id does not tell reliably.
 */
function socketAddress(worker: string): string {
  const name = `longhaul-${worker}`;
  if (process.platform === 'linux') return `\0${name}`;
  return process.platform === 'win32' ? `\\\\.\\pipe\\${name}` : join(tmpdir(), name);
}

let thisWorker: string | undefined;

function announce(): string {
  if (!thisWorker) {
    thisWorker = randomBytes(6).toString('hex');
    createServer((socket) => socket.destroy())
      .on('error', () => 'other workers will take this one for dead, which is the safe mistake')
      .listen(socketAddress(thisWorker))
      .unref();
  }
  return thisWorker;
}

/** False for this process, and for one on another machine. */
async function isAnotherLiveWorker(worker: string): Promise<boolean> {
  if (worker === thisWorker) return false;
  const socket = connect(socketAddress(worker));
  return once(socket, 'connect')
    .then(
      () => true,
      () => false,
    )
    .finally(() => socket.destroy());
}
