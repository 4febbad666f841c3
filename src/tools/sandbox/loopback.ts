/** A network namespace that several commands join, so that one can reach another's server. */
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import type { Server } from 'node:net';
import { text } from 'node:stream/consumers';
import { type Network, openNetworkFor } from './network/open.js';
import type { SandboxOptions } from './options.js';

/** It runs no command of the model's, and so needs no sandbox. It ends when its input does. */
const HOLDER = '[ -z "$1" ] || "$1" -e "$2" || exit; echo $$; exec cat';
const NAMESPACES = '--unshare-user --unshare-net --die-with-parent --dev-bind / /';

export interface Loopback extends Disposable {
  /** Of a process that is in the namespace. */
  pid: number;
  /** Runs the program that follows it in the namespace. */
  enter: string[];
  network?: Network;
}

export async function openLoopback(options: SandboxOptions): Promise<Loopback> {
  const network = await openNetworkFor(options);
  const args = [...NAMESPACES.split(' '), '/bin/sh', '-c', HOLDER, 'loopback'];
  const child = spawn('bwrap', network ? [...args, process.execPath, network.listen] : args, {
    env: { PATH: process.env.PATH },
    stdio: ['pipe', 'pipe', 'pipe', 'ipc'],
  });
  child.on('message', (_port, listener) => network?.onListener(listener as Server));
  const complaint = text(child.stderr!);
  const [pid] = await Promise.race([once(child.stdout!, 'data'), once(child, 'exit').then(() => [])]);
  function close(): void {
    child.kill('SIGKILL');
    network?.[Symbol.dispose]();
  }
  if (!pid) {
    close();
    throw new Error(`The sandbox failed: ${(await complaint).trim()}`);
  }
  const enter = ['nsenter', `--target=${Number(pid)}`, '--user', '--net', '--preserve-credentials'];
  return { pid: Number(pid), enter, network, [Symbol.dispose]: close };
}
