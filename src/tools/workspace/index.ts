import { isAbsolute, join, normalize, relative } from 'node:path';
import type { Duration } from '@temporalio/common/time';
import { z } from 'zod';
import { ToolError, UnknownOutcomeError } from '../../agent/errors.js';
import { directive } from '../../agent/returns.js';
import { defineTool, type Tool, type ToolContext, type ToolSource } from '../../agent/tool.js';
import type { OpenFiles } from '../../agent/workspace.js';
import { checkOptions, is } from '../../common/options.js';
import { editFile } from '../edit-file.js';
import { listFiles } from '../list-files.js';
import { readFile } from '../read-file.js';
import { checkSandbox, runSandboxed, type SandboxOptions } from '../sandbox/index.js';
import { SANDBOX_OPTIONS } from '../sandbox/options.js';
import { searchFiles } from '../search-files.js';
import { OVERRIDES, ownTimeout, PLACE } from '../support/built-in.js';
import { outputSections, SHELL } from '../support/command.js';
import { type Place, placeFinder } from '../support/place.js';
import { writeFile } from '../write-file.js';
import { createWorkspace } from './create.js';
import { findOuterDependencies } from './dependencies.js';
import { DiskFullError } from './disk.js';
import { run } from './programs.js';
import { type Places, Store } from './store.js';

/** A snapshot of many new files takes a while, and must not make its command count as timed out. */
const SNAPSHOT_MS = 600_000;

export interface WorkspaceOptions<Context = unknown> extends SandboxOptions {
  /** The folder that each run gets a copy of. It is never changed. */
  from: Place<Context>;
  /** For one command. Default 10 minutes. */
  timeout?: Duration;
}

/** Tools that work on the run's own copy of a folder, with its commands in a sandbox. None needs approval. */
export function workspace<Context = unknown>(options: WorkspaceOptions<Context>): ToolSource {
  checkOptions('workspace()', options, { from: is.required(PLACE), timeout: OVERRIDES.timeout, ...SANDBOX_OPTIONS });
  const { from, timeout = '10 minutes', ...sandbox } = options;
  const findSource = placeFinder('workspace folder (from)', from);
  const limit = ownTimeout(timeout);
  const isOnline = Array.isArray(sandbox.network) ? sandbox.network.length > 0 : !!sandbox.network;

  function execute(command: string, { source, hidden }: OpenFiles, places: Places, signal: AbortSignal) {
    const mounts = [
      { from: places.files, to: source },
      { from: places.repository, to: join(source, '.git') },
    ];
    const outer = findOuterDependencies(source);
    const readOnly = [...outer, ...(sandbox.readOnly ?? [])];
    // Bundlers keep built code there, with the variables of other projects filled in.
    const closed = [...hidden, ...outer.map((folder) => join(folder, '.cache'))];
    const box = { ...sandbox, readOnly, mounts, cwd: source, scratch: places.scratch, hidden: closed };
    return runSandboxed(command, box, { timeoutMs: limit.ms, signal });
  }

  const runCommand = defineTool({
    name: 'run_command',
    description:
      `Run a command with ${SHELL} in the working folder, and get its exit code, standard output and standard error. ` +
      `It can write only there and in /tmp, and has ${isOnline ? 'network access through a proxy' : 'no network'}. ` +
      `Each call starts afresh, with no input and no terminal. It is stopped after ${limit.text}, and anything it leaves in the background is stopped when it ends.`,
    inputSchema: z.object({ command: z.string().min(1).describe('The command line, for example "npm test"') }),
    idempotent: !isOnline,
    parallel: false,
    timeout: limit.attemptMs + SNAPSHOT_MS,
    async run({ command }, call) {
      let output = '';
      const undone = (why: string) => new (isOnline ? UnknownOutcomeError : ToolError)(why + output);
      return change(call, async (places, files) => {
        const result = await execute(command, files, places, call.signal);
        output = outputSections(result);
        if (!result.timedOut) return `Exit code ${result.code}${output}`;
        throw undone(
          `The command was stopped after ${limit.text}, and its changes to files were undone, except in folders that git ignores.`,
        );
      }).catch((error: unknown) => {
        throw error instanceof DiskFullError ? undone(error.message) : error;
      });
    },
  });

  const inCopy = { root: (folder: string) => folder, needsApproval: false };
  const readers = [readFile(inCopy), listFiles(inCopy), searchFiles(inCopy)];
  const tools: Tool[] = [...readers.map(asReader), ...[writeFile(inCopy), editFile(inCopy)].map(asWriter), runCommand];
  return {
    kind: 'source',
    name: 'workspace',
    list: async () => ({ tools, notices: [] }),
    find: async (name) => tools.find((tool) => tool.name === name),
    close: async () => {},
    workspace: {
      toolNames: tools.map(({ name }) => name),
      check: () => checkSandbox(sandbox).then(checkGit),
      create: async (id, host, { context, signal }) => createWorkspace(id, await findSource(context), host, signal),
      exec: (command, files, signal) =>
        new Store(files, signal).try((places) => execute(command, files, places, signal)),
    },
  };
}

async function checkGit(): Promise<void> {
  await run('git', ['--version']).catch(() => {
    throw new Error('A workspace needs git for its snapshots. Install it where the worker runs.');
  });
}

function requireFiles({ files }: ToolContext): OpenFiles {
  if (files) return files;
  throw new ToolError('This run has no workspace, because it began without one.');
}

async function change(
  call: ToolContext,
  work: (places: Places, files: OpenFiles) => unknown,
  onlyFile?: string,
): Promise<unknown> {
  const files = requireFiles(call);
  const { value, snapshot } = await new Store(files, call.signal).change((places) => work(places, files), onlyFile);
  return snapshot ? directive({ type: 'snapshot', snapshot, text: String(value) }) : value;
}

/** A file tool takes its folder from the context, which is here the copy's. */
const runInCopy = (tool: Tool, input: unknown, call: ToolContext, places: Places) =>
  tool.run(toInnerPath(input as { path?: string }, requireFiles(call)), { ...call, context: places.files });

const asReader = (tool: Tool): Tool => ({
  ...tool,
  run: (input, call) =>
    new Store(requireFiles(call), call.signal).read((places) => runInCopy(tool, input, call, places)),
});

/** A write is safe to repeat, since it is undone first. */
const asWriter = (tool: Tool): Tool => ({
  ...tool,
  idempotent: true,
  parallel: false,
  async run(input, call) {
    const { path } = toInnerPath(input as { path: string }, requireFiles(call));
    return change(call, (places) => runInCopy(tool, input, call, places), path);
  },
});

/** Commands see the copy at the source's path, so the model may name a file that way. */
function toInnerPath(input: { path?: string }, { source }: OpenFiles): { path?: string } {
  if (input.path === undefined) return input;
  const inner = isAbsolute(input.path) ? relative(source, input.path) || '.' : normalize(input.path);
  if (/^\.git(\/|$)/.test(inner)) throw new ToolError('The file tools do not reach into .git. Use run_command.');
  return isAbsolute(input.path) && !/^\.\.(\/|$)/.test(inner) ? { ...input, path: inner } : input;
}
