import { opendir } from 'node:fs/promises';
import { z } from 'zod';
import { UnknownOutcomeError } from '../agent/errors.js';
import type { Tool } from '../agent/tool.js';
import { Deadline } from '../common/deadline.js';
import { checkOptions, is } from '../common/options.js';
import { builtIn, OVERRIDES, type Overrides, ownTimeout, PLACE } from './support/built-in.js';
import { keepEnds, MAX_OUTPUT, outputSections, SHELL, UNATTENDED } from './support/command.js';
import { type Place, placeFinder } from './support/place.js';
import { runInProcessGroup } from './support/process-group.js';
import { explainingFailure } from './support/root.js';

const inputSchema = z.object({ command: z.string().min(1).describe('The command line, for example "git status"') });

export interface RunCommandOptions<Context = unknown> extends Overrides<typeof inputSchema> {
  /** Default: the working directory. */
  cwd?: Place<Context>;
  /** Variables for the command, besides `PATH`, `HOME`, the locale and the like. */
  env?: Record<string, string | undefined>;
  /** Default `/bin/bash`, or `/bin/sh` on a system without it. */
  shell?: string;
  /** Characters kept of each output stream, half from its start and half from its end. Default 200,000. */
  maxOutput?: number;
}

/**
 * Runs a shell command, with no input and no terminal. It needs approval, because it has no sandbox: a command can do
 * all that the worker's user can, and `cwd` keeps it out of no folder.
 *
 * Its process group is ended with it, or with the worker. A program that starts a session of its own escapes that. A
 * command that times out counts as interrupted.
 */
export function runCommand<Context = unknown>(options: RunCommandOptions<Context> = {}): Tool {
  checkOptions('runCommand()', options, {
    ...OVERRIDES,
    cwd: PLACE,
    env: is.recordOf(is.string),
    shell: is.filled,
    maxOutput: is.count,
  });
  const { cwd = '.', env, shell = SHELL, maxOutput = MAX_OUTPUT, timeout = '10 minutes', ...overrides } = options;
  const findFolder = placeFinder('cwd', cwd);
  const limit = ownTimeout(timeout);

  return builtIn(overrides, {
    name: 'run_command',
    description:
      `Run a command with ${shell} and get its exit code, standard output and standard error. ` +
      'Each call starts afresh in the working folder, with no input, no terminal, no editor and few environment variables. ' +
      `It is stopped after ${limit.text}, and anything it leaves in the background is stopped when it ends.`,
    inputSchema,
    needsApproval: true,
    timeout: limit.attemptMs,
    async run({ command }, { context, signal }) {
      const folder = await findFolder(context);
      using deadline = new Deadline(limit.ms, signal);
      await explainingFailure(`The tool's folder ${folder}`, async () => (await opendir(folder)).close());
      const [stdout, stderr] = [keepEnds(maxOutput), keepEnds(maxOutput)];
      const program = { file: shell, args: ['-c', '--', command], cwd: folder, env: { ...UNATTENDED, ...env } };
      const exit = await explainingFailure(`${shell} did not start`, () =>
        runInProcessGroup({ ...program, onStdout: stdout.add, onStderr: stderr.add, signal: deadline.signal }),
      );
      // A cancelled command is reported neither as timed out nor as finished.
      signal.throwIfAborted();
      const output = outputSections({ stdout: stdout.take(), stderr: stderr.take() });
      if (!deadline.signal.aborted)
        return (typeof exit === 'number' ? `Exit code ${exit}` : `Ended by ${exit}`) + output;
      throw new UnknownOutcomeError(
        `The command was stopped after ${limit.text}, perhaps with part of its work done.${output}`,
      );
    },
  });
}
