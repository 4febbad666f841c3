import type { Duration } from '@temporalio/common/time';
import { directive, readDirective } from '../../agent/returns.js';
import type { Tool, ToolSource } from '../../agent/tool.js';
import { checkOptions, is } from '../../common/options.js';
import { checkSandbox, type SandboxOptions } from '../sandbox/index.js';
import { SANDBOX_OPTIONS } from '../sandbox/options.js';
import { OVERRIDES, PLACE } from '../support/built-in.js';
import { type Place, placeFinder } from '../support/place.js';
import { Commands } from './commands.js';
import { createWorkspace } from './create.js';
import { createFileTools } from './file-tools.js';
import { findInstructions } from './instructions.js';
import { run } from './programs.js';
import { Snapshots } from './snapshots.js';
import { findFolder } from './store.js';
import { readSurroundings } from './surroundings.js';

export interface WorkspaceOptions<Context = unknown> extends SandboxOptions {
  /** The folder that each run gets a copy of, or a function of the run's context that gives it. It is never changed. */
  from: Place<Context>;
  /** For one command. Default 10 minutes. */
  timeout?: Duration;
  /** Whether the model is given the folder's `AGENTS.md` files, or else its `CLAUDE.md`. Default `true`. */
  instructions?: boolean;
}

/**
 * Tools that work on the run's own copy of a folder, with its commands in a sandbox. None needs approval.
 *
 * - A command can write to the copy, at the folder's own path, and to `/tmp`, which is its `HOME`.
 * - It can read the system's programs, those on the worker's `PATH` with their installations, the project's installed
 *   packages and interpreters, and the package managers' caches. Restart the worker after you install a toolchain.
 * - A snapshot has files, links, empty folders and the copy's commits. Of an ignored folder it has only what git tracks
 *   there and new files beside those, and it lacks the `.git` of a repository inside the copy.
 * - A command that fills the disk is undone, with what it wrote in ignored folders and in `/tmp`.
 */
export function workspace<Context = unknown>(options: WorkspaceOptions<Context>): ToolSource {
  const own = { from: is.required(PLACE), timeout: OVERRIDES.timeout, instructions: is.boolean };
  checkOptions('workspace()', options, { ...own, ...SANDBOX_OPTIONS });
  const { from, timeout = '10 minutes', instructions = true, ...sandbox } = options;
  const findSource = placeFinder('workspace folder (from)', from);
  const commands = new Commands(sandbox, timeout);
  const tools = [...createFileTools(), ...commands.tools].map((tool) => (instructions ? tool : withoutPins(tool)));
  return {
    kind: 'source',
    name: 'workspace',
    toolNames: tools.map(({ name }) => name),
    list: async () => ({ tools, notices: [] }),
    find: async (name) => tools.find((tool) => tool.name === name),
    close: () => commands.close(),
    workspace: {
      check: () => checkSandbox(sandbox).then(checkGit),
      create: async (id, host, { context, signal }) => createWorkspace(id, await findSource(context), host, signal),
      async introduce(files) {
        const found = await readSurroundings(new Snapshots(findFolder(files)).gitDir);
        return { pins: instructions ? findInstructions(found.instructions) : [], notices: found.notices ?? [] };
      },
      exec: (command, files, signal) => commands.exec(command, files, signal),
    },
  };
}

const withoutPins = (tool: Tool): Tool => ({
  ...tool,
  async run(input, call) {
    const returned = await tool.run(input, call);
    const result = readDirective(returned);
    return result?.type === 'result' ? directive({ ...result, pins: undefined }) : returned;
  },
});

async function checkGit(): Promise<void> {
  await run('git', ['--version']).catch(() => {
    throw new Error('A workspace needs git for its snapshots. Install it where the worker runs.');
  });
}
