import { type ChildProcess, spawn } from 'node:child_process';
import { addAbortListener, once } from 'node:events';
import { closeSync } from 'node:fs';
import { readdir } from 'node:fs/promises';
import type { Server, Socket } from 'node:net';
import { text } from 'node:stream/consumers';
import type { CommandResult } from '../../agent/workspace.js';
import { keepEnds, SHELL } from '../support/command.js';
import { coverInherited } from './descriptors.js';
import type { Loopback } from './loopback.js';
import type { Network } from './network/index.js';
import { openOutputPipes } from './pipes.js';

const ISOLATION =
  '--unshare-all --unshare-user --disable-userns --cap-drop ALL --new-session --die-with-parent --as-pid-1';

/** The kernel's own limit counts threads too, so it leaves this much room for them. */
const THREADS = 4096;

/** A background command has not ended while any process that it started is left. */
const AWAIT_DAEMONS = 'while kill -0 -1 2>/dev/null; do sleep 0.2; done';

// This shell is process 1, so the kernel ends every other process before bubblewrap sees it exit.
// Its word on descriptor 5 shows that the sandbox stands, and cannot be written if the worker died meanwhile.
const init = ({ maxProcesses, setUp, onStart }: Launch) => `
  { ulimit -u ${maxProcesses + THREADS} || ulimit -p ${maxProcesses + THREADS}
    ${setUp.join('\n')}
  } 2>/dev/null
  [ -z "$2" ] || /usr/bin/env -i NODE_CHANNEL_FD=6 "$2" -e "$3" || exit
  echo started >&5 || exit
  exec 5>&- 6>&-
  ${SHELL} -c -- "$1"
  code=$?
  ${onStart ? AWAIT_DAEMONS : ''}
  exit $code`;

/** A background command that is under way. */
export interface Running {
  /** Of its first process, as the host numbers it. */
  pid: number;
  /** What it has printed since this was last called. */
  takeOutput(): Pick<CommandResult, 'stdout' | 'stderr'>;
}

export interface Launch {
  command: string;
  args: string[];
  maxOutput: number;
  maxProcesses: number;
  /** Lines of shell to run first. */
  setUp: string[];
  network?: Network;
  /** Without this, it has a loopback of its own. */
  loopback?: Loopback;
  /** Makes it a background command. */
  onStart?: (running: Running) => void;
  /** Stops the command. */
  signal: AbortSignal;
}

/** Settles once no process of the command is left. */
export async function runBubblewrap(launch: Launch): Promise<Omit<CommandResult, 'timedOut'>> {
  const { command, args, maxOutput, maxProcesses, network, loopback, onStart, signal } = launch;
  if ([command, ...args].some((arg) => arg.includes('\0')))
    throw new Error('A command, its variables and its paths cannot hold a NUL character.');
  const shell = ['/bin/sh', '-c', init(launch), 'sandbox', command];
  if (network) shell.push(process.execPath, network.setup + (loopback ? '' : network.listen));
  const bwrap = loopback ? [...loopback.enter, 'bwrap'] : ['bwrap'];
  const [program = '', ...options] = [...bwrap, ...ISOLATION.split(' '), ...(loopback ? ['--share-net'] : [])];
  const [out, err] = await openOutputPipes();
  // The arguments hold the command's variables, so they go through a pipe, where other users cannot see them.
  const child = spawn(program, [...options, '--args', '3', '--info-fd', '4', ...shell], {
    env: { PATH: process.env.PATH },
    detached: true,
    stdio: coverInherited([
      'ignore',
      out.writer,
      err.writer,
      'pipe',
      'pipe',
      'pipe',
      network ? 'ipc' : 'ignore',
    ] as const),
  });
  for (const { writer } of [out, err]) closeSync(writer);
  const [stdout, stderr] = [keepEnds(maxOutput), keepEnds(maxOutput)];
  const drained = [once(out.reader.on('data', stdout.add), 'close'), once(err.reader.on('data', stderr.add), 'close')];
  child.on('message', (_port, listener) => network?.onListener(listener as Server));
  await once(child, 'spawn');
  const closed = Promise.all([once(child, 'close'), ...drained]);
  const pipe = (descriptor: number) => (child.stdio[descriptor] as Socket).on('error', () => {}).setEncoding('utf8');
  pipe(3).end(['--clearenv', ...args, ''].join('\0'));
  let hasStarted = false;
  const started = new Promise((resolve) =>
    pipe(5)
      .once('data', () => resolve((hasStarted = true)))
      .resume(),
  );
  const pid = Number(/"child-pid": *(\d+)/.exec(await text(pipe(4)))?.[1]);
  const takeOutput = () => ({ stdout: stdout.take(), stderr: stderr.take() });
  void started.then(() => onStart?.({ pid, takeOutput }));

  const stop = () => killFirstProcess(child, pid);
  using _listener = addAbortListener(signal, stop);
  let isRunaway = false;
  async function stopRunaway(): Promise<void> {
    // Until the command starts, the first process still sees the host's /proc.
    if (!hasStarted || (await countProcesses(pid)) <= maxProcesses) return;
    isRunaway = true;
    stop();
  }
  const counter = setInterval(() => void stopRunaway(), 50);
  await closed.finally(() => clearInterval(counter));

  if (child.exitCode === null || !(hasStarted || signal.aborted))
    throw new Error(`The sandbox failed: ${stderr.take().trim() || `bwrap ended by ${child.signalCode ?? 'itself'}`}`);
  if (isRunaway) stderr.add(`\n[The command was stopped, because it ran more than ${maxProcesses} processes at once.]`);
  for (const failure of network?.failures ?? []) stderr.add(`\n[The sandbox's network: ${failure}]`);
  network?.failures.clear();
  return { code: child.exitCode, ...takeOutput() };
}

function killFirstProcess(bubblewrap: ChildProcess, pid: number): void {
  try {
    if (bubblewrap.exitCode === null && bubblewrap.signalCode === null) process.kill(pid, 'SIGKILL');
  } catch {
    // It has just ended by itself.
  }
}

/** The kernel's limit does not hold for root, so the worker counts too. Process 1 is not the command's own. */
async function countProcesses(pid: number): Promise<number> {
  const names = await readdir(`/proc/${pid}/root/proc`).catch(() => []);
  return names.filter((name) => Number(name) > 1).length;
}
