/** The tools that run commands in a workspace's sandbox. */
import { join, relative, resolve } from 'node:path';
import type { Duration } from '@temporalio/common/time';
import { z } from 'zod';
import { ToolError, UnknownOutcomeError } from '../../agent/errors.js';
import { defineTool, type Tool, type ToolContext } from '../../agent/tool.js';
import type { CommandResult, OpenFiles } from '../../agent/workspace.js';
import { runSandboxed, type Sandbox, type SandboxOptions } from '../sandbox/index.js';
import { isOnline } from '../sandbox/options.js';
import { ownTimeout } from '../support/built-in.js';
import { outputSections, SHELL } from '../support/command.js';
import { Background, stopBackground } from './background.js';
import { change, type Done } from './calls.js';
import { findDependencies } from './dependencies.js';
import { DiskFullError } from './disk.js';
import { type Places, Store } from './store.js';
import { readSurroundings } from './surroundings.js';

/** A snapshot of many new files takes a while, and must not make its command count as timed out. */
const SNAPSHOT_MS = 600_000;
const MAX_BACKGROUND = 8;
const MAX_WAIT_SECONDS = 60;

const RUN_INPUT = z.object({
  command: z.string().min(1).describe('The command line, for example "npm test"'),
  background: z
    .boolean()
    .optional()
    .describe('For a server or a watcher, which your later commands reach on localhost'),
});

const CHECK_INPUT = z.object({
  id: z.int().describe('The number that run_command gave it'),
  wait_seconds: z.number().min(0).max(MAX_WAIT_SECONDS).optional().describe('How long to let it run first'),
  stop: z.boolean().optional().describe('Stop it'),
});

export class Commands {
  readonly #limit: ReturnType<typeof ownTimeout>;
  /** The ids of the workspaces in which it may have left background commands. */
  readonly #served = new Set<string>();

  constructor(
    private readonly options: SandboxOptions,
    timeout: Duration,
  ) {
    this.#limit = ownTimeout(timeout);
  }

  get tools(): Tool[] {
    const hasNetwork = isOnline(this.options);
    const traits = { idempotent: !hasNetwork, parallel: false, timeout: this.#limit.attemptMs + SNAPSHOT_MS };
    const runCommand = defineTool({
      name: 'run_command',
      description:
        `Run a command with ${SHELL} in the working folder, and get its exit code, standard output and standard error. ` +
        `It can write only there and in /tmp, and has ${hasNetwork ? 'network access through a proxy' : 'no network'}. ` +
        `Each call starts afresh, with no input and no terminal. It is stopped after ${this.#limit.text}, with all that it has started. ` +
        'A background command goes on instead. It is paused between your commands, so give it a moment to notice an edit.',
      inputSchema: RUN_INPUT,
      ...traits,
      run: ({ command, background }, call) => (background ? this.#start(command, call) : this.#run(command, call)),
    });
    const checkBackground = defineTool({
      name: 'check_background',
      description: 'Get what a background command has printed since you last looked, or stop it.',
      inputSchema: CHECK_INPUT,
      ...traits,
      run: (input, call) => this.#check(input, call),
    });
    return [runCommand, checkBackground];
  }

  /** For `verify`, whose changes are undone. */
  exec(command: string, files: OpenFiles, signal: AbortSignal): Promise<CommandResult> {
    return new Store(files, signal).try(async (places) => (await this.#execute(command, files, places, signal)).value);
  }

  async close(): Promise<void> {
    await Promise.all([...this.#served].map(stopBackground));
  }

  async #run(command: string, call: ToolContext): Promise<object> {
    let output = '';
    const undone = (why: string) => new (isOnline(this.options) ? UnknownOutcomeError : ToolError)(why + output);
    return change(call, async (places, files) => {
      const { value: result, ...beside } = await this.#execute(command, files, places, call.signal);
      output = outputSections(result);
      if (!result.timedOut) return toDone(`Exit code ${result.code}${output}`, beside, files, command);
      throw undone(
        `The command was stopped after ${this.#limit.text}, and its changes to files were undone, except in folders that git ignores.`,
      );
    }).catch((error: unknown) => {
      throw error instanceof DiskFullError ? undone(error.message) : error;
    });
  }

  #start(command: string, call: ToolContext): Promise<object> {
    const ids = call.files?.background?.map(({ id }) => id) ?? [];
    if (ids.length >= MAX_BACKGROUND)
      throw new ToolError(`${ids.length} background commands are running. Stop one first.`);
    const id = Math.max(0, ...ids) + 1;
    return change(call, async (places, files) => {
      const { value, ...beside } = await this.#beside(files, places, async (background) => {
        await background.start({ id, command });
        const output = await background.read(id);
        return background.isRunning(id) ? `It runs as background command ${id}.${output}` : output;
      });
      return toDone(value, beside, files, command);
    });
  }

  #check({ id, wait_seconds: seconds = 0, stop }: z.output<typeof CHECK_INPUT>, call: ToolContext): Promise<object> {
    if (!call.files?.background?.some((each) => each.id === id))
      throw new ToolError(`No background command ${id} is running.`);
    return change(call, async (places, files) => {
      const { value, ...beside } = await this.#beside(files, places, async (background) => {
        const output = await background.read(id, seconds * 1000, call.signal);
        if (!background.isRunning(id)) return output;
        if (stop) await background.stop(id);
        return `Background command ${id} ${stop ? 'is stopped' : 'is running'}.${output}`;
      });
      return toDone(value, beside, files);
    });
  }

  async #execute(command: string, files: OpenFiles, places: Places, signal: AbortSignal) {
    const limits = { timeoutMs: this.#limit.ms, signal };
    if (files.background?.length) {
      return this.#beside(files, places, ({ loopback, sandbox }) =>
        runSandboxed(command, sandbox, { ...limits, loopback }),
      );
    }
    await stopBackground(files.id);
    return { value: await runSandboxed(command, await this.#describe(files, places), limits), left: [], news: [] };
  }

  async #beside<T>(files: OpenFiles, places: Places, work: (background: Background) => Promise<T>) {
    this.#served.add(files.id);
    return Background.beside(files, await this.#describe(files, places), work);
  }

  async #describe({ source, hidden }: OpenFiles, places: Places): Promise<Sandbox> {
    const mounts = [
      { from: places.files, to: source },
      { from: places.repository, to: join(source, '.git') },
    ];
    const { siblings } = await readSurroundings(places.gitDir);
    const dependencies = findDependencies(source, {
      siblings,
      gitDir: places.gitDir,
      isOnline: isOnline(this.options),
    });
    // Bundlers keep built code there, with the variables of other projects filled in.
    const closed = [...hidden, ...dependencies.paths.map((folder) => join(folder, '.cache'))];
    return { ...this.options, dependencies, mounts, cwd: source, scratch: places.scratch, hidden: closed };
  }
}

/** Any word of a command may be a path, as in `cd api` or `cat api/index.js`. */
function toDone(
  text: string | undefined,
  { left, news }: { left: Done['background']; news: string[] },
  { source, background = [] }: OpenFiles,
  command = '',
): Done {
  return {
    value: [text?.trimStart(), ...news].filter(Boolean).join('\n\n'),
    used: command.split(/[\s"'`;&|<>()=]+/).map((word) => relative(source, resolve(source, word))),
    background: JSON.stringify(left) === JSON.stringify(background) ? undefined : left,
  };
}
