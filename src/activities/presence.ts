import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

/**
 * A socket that says this process is alive. The kernel answers for it while a tool blocks the event loop, and stops
 * the moment that the process dies, which a process id does not tell reliably.
 */
function addressOf(worker: string): string {
  const name = `longhaul-${worker}`;
  if (process.platform === 'linux') return `\0${name}`;
  return process.platform === 'win32' ? `\\\\.\\pipe\\${name}` : join(tmpdir(), name);
}

let thisWorker: string | undefined;

export function announce(): string {
  if (!thisWorker) {
    thisWorker = randomBytes(6).toString('hex');
    createServer((socket) => socket.destroy())
      .on('error', () => 'other workers will take this one for dead, which is the safe mistake')
      .listen(addressOf(thisWorker))
      .unref();
  }
  return thisWorker;
}

/** False for this process, and for one on another machine. */
export async function isAnotherLiveWorker(worker: string): Promise<boolean> {
  if (worker === thisWorker) return false;
  const socket = connect(addressOf(worker));
  return once(socket, 'connect')
    .then(
      () => true,
      () => false,
    )
    .finally(() => socket.destroy());
}
