import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { CommandResult } from '../../agent/workspace.js';
import { Deadline } from '../../common/deadline.js';
import { UsageError } from '../../common/errors.js';
import { MAX_OUTPUT, UNATTENDED } from '../support/command.js';
import { explainNoSandbox, thisMachine } from './advice.js';
import { type Launch, runBubblewrap } from './bubblewrap.js';
import { findCaches } from './caches.js';
import { buildFileSystem } from './file-system.js';
import { describeMissed } from './missed.js';
import { openNetworkFor } from './network/open.js';
import { parseRules } from './network/rules.js';
import type { Sandbox, SandboxOptions } from './options.js';
import { realPath } from './paths.js';

export type { Sandbox, SandboxOptions };

const MAX_PROCESSES = 512;
const INHERITED = /^(PATH|TZ|LANG|LANGUAGE|LC_[A-Z]+|JAVA_HOME|(PYENV|RBENV)_VERSION|RUSTUP_TOOLCHAIN)$/;
const DEFAULTS = {
  ...UNATTENDED,
  PATH: '/usr/local/bin:/usr/bin:/bin',
  HOME: '/tmp',
  GIT_AUTHOR_NAME: 'longhaul',
  GIT_AUTHOR_EMAIL: 'longhaul@localhost',
  GIT_COMMITTER_NAME: 'longhaul',
  GIT_COMMITTER_EMAIL: 'longhaul@localhost',
};

let probed: Promise<void> | undefined;

/** Throws if the options are wrong or no sandbox works here. Only a success is remembered, so a remedy needs no restart. */
export async function checkSandbox(options: SandboxOptions): Promise<void> {
  parseRules(options.network);
  for (const path of options.readOnly ?? []) {
    const real = realPath(path);
    if (!real)
      throw new UsageError(`The read-only path ${path} was not found. Create it, or take it out of "readOnly".`);
    if (/^\/(tmp|(proc|dev)(\/.*)?)?$/.test(real))
      throw new UsageError(`The sandbox has its own ${real}. In "readOnly", name only the folders that commands need.`);
  }
  await (probed ??= probe().catch((cause: Error) => {
    probed = undefined;
    throw new Error(explainNoSandbox(cause.message, thisMachine()), { cause });
  }));
}

async function probe(): Promise<void> {
  const scratch = await mkdtemp(join(tmpdir(), 'longhaul-sandbox-'));
  const limits = { timeoutMs: 60_000, signal: new AbortController().signal };
  try {
    const { code, stderr } = await runSandboxed('exit 0', { mounts: [], cwd: '/tmp', scratch, hidden: [] }, limits);
    if (code !== 0) throw new Error(`A trial command ended with code ${code}. ${stderr}`);
  } finally {
    await rm(scratch, { recursive: true, force: true });
  }
}

/** Settles once no process of the command is left. It throws if `signal` aborts or the sandbox itself fails. */
export async function runSandboxed(
  command: string,
  sandbox: Sandbox,
  { timeoutMs, signal, loopback, onStart }: { timeoutMs: number } & Pick<Launch, 'signal' | 'loopback' | 'onStart'>,
): Promise<CommandResult> {
  const { maxOutput = MAX_OUTPUT, maxProcesses = MAX_PROCESSES } = sandbox;
  using deadline = new Deadline(timeoutMs, signal);
  const inherited = Object.fromEntries(Object.entries(process.env).filter(([name]) => INHERITED.test(name)));
  using own = loopback ? undefined : await openNetworkFor(sandbox);
  const network = own ?? loopback?.network;
  const { setUp, ...caches } = findCaches(sandbox);
  const readOnly = [...(sandbox.readOnly ?? []), ...(network?.readOnly ?? []), ...caches.readOnly];
  const hidden = [...sandbox.hidden, ...caches.hidden];
  const files = buildFileSystem({ ...sandbox, readOnly, hidden }, sandbox.env?.PATH ?? inherited.PATH ?? DEFAULTS.PATH);
  const found = { ...files.env, ...caches.env, ...sandbox.dependencies?.env, ...network?.env };
  const env: SandboxOptions['env'] = { ...DEFAULTS, ...inherited, ...found, ...sandbox.env };
  if (network && sandbox.env?.NODE_OPTIONS) env.NODE_OPTIONS += ` ${network.env.NODE_OPTIONS}`;
  const variables = Object.entries(env).flatMap(([name, value]) =>
    value === undefined ? [] : ['--setenv', name, value],
  );
  const args = [...files.args, ...(network?.args ?? []), ...variables];
  const launch = { command, args, setUp, maxOutput, maxProcesses, network, loopback, onStart };
  const { code, stdout, stderr } = await runBubblewrap({ ...launch, signal: deadline.signal });
  signal.throwIfAborted();
  const missed = describeMissed(code === 0 ? stderr : `${stderr}\n${stdout}`, sandbox.cwd, files.canOpen);
  return { code, stdout, stderr: stderr + missed, timedOut: deadline.signal.aborted };
}
