import { type ChildProcessByStdio, spawn } from 'node:child_process';
import { addAbortListener, once } from 'node:events';
import type { Socket } from 'node:net';
import type { Readable, Writable } from 'node:stream';
import { setTimeout } from 'node:timers/promises';

interface Program {
  file: string;
  args: string[];
  cwd?: string;
  env?: Record<string, string | undefined>;
  signal: AbortSignal;
  onStdout: (text: string) => void;
  onStderr: (text: string) => void;
}

/** An exit code, or the name of the signal that ended the program. */
type Exit = number | string;

const INHERITED = /^(PATH|HOME|USER|LOGNAME|SHELL|TMPDIR|TZ|LANG|LANGUAGE|LC_(ALL|COLLATE|CTYPE|NUMERIC|TIME))$/;

// The watchdog kills the process group once its own input ends, which also happens if this process gets `kill -9`.
const WATCHDOG = 'read _; kill -s TERM -- "-$1" && sleep 1; kill -s KILL -- "-$1"';

/** Runs a program with no input and none of our secrets. Its process group does not outlive the call. */
export async function runInProcessGroup({ file, args, cwd, env, signal, onStdout, onStderr }: Program): Promise<Exit> {
  signal.throwIfAborted();
  const inherited = Object.fromEntries(Object.entries(process.env).filter(([name]) => INHERITED.test(name)));
  const options = { env: { ...inherited, ...env }, cwd, detached: true };
  const child = spawn(file, args, { ...options, stdio: ['ignore', 'pipe', 'pipe'] });
  await once(child, 'spawn');
  child.stdout.setEncoding('utf8').on('data', onStdout);
  child.stderr.setEncoding('utf8').on('data', onStderr);
  // Given no input, an editor such as vim waits for keys on its output streams, which are sockets.
  for (const stream of [child.stdout, child.stderr]) (stream as Socket).on('error', () => {}).end();
  const { stop, ended } = watchProcessGroup(child);
  using _listener = addAbortListener(signal, stop);
  return await ended;
}

export interface ProcessGroup {
  /** Sends the group SIGTERM, and SIGKILL a second later. */
  stop: () => void;
  /** Resolves once the whole group has ended and its output is read. */
  ended: Promise<Exit>;
}

/** Kills the process group of a child that was spawned as `detached`, when the child ends or this process does. */
export function watchProcessGroup(child: ChildProcessByStdio<Writable | null, Readable, Readable>): ProcessGroup {
  const watchdog = spawn('/bin/sh', ['-c', WATCHDOG, 'watchdog', String(child.pid)], {
    env: { PATH: '/usr/bin:/bin' },
    detached: true,
    stdio: ['pipe', 'ignore', 'ignore'],
  });
  const stop = () => void watchdog.stdin.destroy();
  child.once('exit', stop);
  const drained = once(child, 'close');

  async function waitForEnd(): Promise<Exit> {
    try {
      await Promise.all([once(child, 'exit'), once(watchdog, 'exit')]);
      // A daemon that left the group can hold the pipes open for ever.
      await Promise.race([drained, setTimeout(1000, undefined, { ref: false })]);
      return child.exitCode ?? String(child.signalCode);
    } finally {
      child.stdout.destroy();
      child.stderr.destroy();
    }
  }
  return { stop, ended: waitForEnd() };
}
