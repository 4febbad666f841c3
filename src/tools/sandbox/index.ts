import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { CommandResult } from '../../agent/workspace.js';
import { Deadline } from '../../common/deadline.js';
import { UsageError } from '../../common/errors.js';
import { MAX_OUTPUT, UNATTENDED } from '../support/command.js';
import { explainNoSandbox, thisMachine } from './advice.js';
import { runBubblewrap } from './bubblewrap.js';
import { buildFileSystem } from './file-system.js';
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
  { timeoutMs, signal }: { timeoutMs: number; signal: AbortSignal },
): Promise<CommandResult> {
  const { maxOutput = MAX_OUTPUT, maxProcesses = MAX_PROCESSES } = sandbox;
  using deadline = new Deadline(timeoutMs, signal);
  const inherited = Object.fromEntries(Object.entries(process.env).filter(([name]) => INHERITED.test(name)));
  const rules = parseRules(sandbox.network);
  using network = rules.length > 0 ? (await import('./network/index.js')).openNetwork(rules) : undefined;
  const readOnly = [...(sandbox.readOnly ?? []), ...(network?.readOnly ?? [])];
  const files = buildFileSystem({ ...sandbox, readOnly }, sandbox.env?.PATH ?? inherited.PATH ?? DEFAULTS.PATH);
  const env: SandboxOptions['env'] = { ...DEFAULTS, ...inherited, ...files.env, ...network?.env, ...sandbox.env };
  if (network && sandbox.env?.NODE_OPTIONS) env.NODE_OPTIONS += ` ${network.env.NODE_OPTIONS}`;
  const variables = Object.entries(env).flatMap(([name, value]) =>
    value === undefined ? [] : ['--setenv', name, value],
  );
  const args = [...files.args, ...(network?.args ?? []), ...variables];
  const result = await runBubblewrap({ command, args, maxOutput, maxProcesses, network, signal: deadline.signal });
  signal.throwIfAborted();
  return { ...result, timedOut: deadline.signal.aborted };
}
