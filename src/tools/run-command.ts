import { opendir } from 'node:fs/promises';
import { resolve } from 'node:path';
import { z } from 'zod';
import { UnknownOutcomeError } from '../agent/errors.js';
import type { Tool } from '../agent/tool.js';
import { head, tail } from '../common/text.js';
import { builtIn, type Overrides, requireCounts } from './support/built-in.js';
import { Deadline } from './support/deadline.js';
import { runTethered } from './support/process-group.js';
import { explainingFailure } from './support/root.js';

const inputSchema = z.object({ command: z.string().min(1).describe('The command line, for example "git status"') });

/** Nobody is there to close an editor or type a password. These outrank what the user's own settings name. */
const UNATTENDED = {
  EDITOR: 'false',
  VISUAL: 'false',
  GIT_EDITOR: 'false',
  GIT_SEQUENCE_EDITOR: 'false',
  PAGER: 'cat',
  GIT_PAGER: 'cat',
  GIT_ASKPASS: '',
  GIT_TERMINAL_PROMPT: '0',
  GCM_INTERACTIVE: 'never',
  SSH_ASKPASS_REQUIRE: 'never',
};

export interface RunCommandOptions extends Overrides<typeof inputSchema> {
  /** Default: the working directory. */
  cwd?: string;
  /** Variables for the command, besides `PATH`, `HOME`, the locale and the like. */
  env?: Record<string, string | undefined>;
  /** Default `/bin/sh`. */
  shell?: string;
  /** Characters kept of each output stream, half from its start and half from its end. Default 200,000. */
  maxOutput?: number;
}

export function runCommand(options: RunCommandOptions = {}): Tool {
  const { cwd = '.', env, shell = '/bin/sh', maxOutput = 200_000, timeout = '10 minutes', ...overrides } = options;
  requireCounts('runCommand', { maxOutput });
  const folder = resolve(cwd);
  const deadline = new Deadline(timeout);

  async function execute(command: string, signal: AbortSignal): Promise<string> {
    await explainingFailure(`The tool's folder ${folder}`, async () => (await opendir(folder)).close());
    const [stdout, stderr] = [new Excerpt('stdout', maxOutput), new Excerpt('stderr', maxOutput)];
    const program = { file: shell, args: ['-c', '--', command], cwd: folder, env: { ...UNATTENDED, ...env }, signal };
    const exit = await explainingFailure(`${shell} did not start`, () =>
      runTethered({ ...program, onStdout: (text) => stdout.add(text), onStderr: (text) => stderr.add(text) }),
    );
    const output = stdout.section() + stderr.section();
    if (signal.aborted) {
      throw new UnknownOutcomeError(
        `The command was stopped after ${deadline.text}, perhaps with part of its work done.${output}`,
      );
    }
    return (typeof exit === 'number' ? `Exit code ${exit}` : `Ended by ${exit}`) + output;
  }

  return builtIn(overrides, {
    name: 'run_command',
    description:
      `Run a command with ${shell} and get its exit code, standard output and standard error. ` +
      'Each call starts afresh in the working folder, with no input, no terminal, no editor and few environment variables. ' +
      `It is stopped after ${deadline.text}, and anything it leaves in the background is stopped when it ends.`,
    inputSchema,
    needsApproval: true,
    timeout: deadline.backstop,
    // A cancel must not pass for a timeout, or for an outcome that is known.
    run: ({ command }, { signal }) =>
      deadline.run(signal, (limited) => execute(command, limited)).finally(() => signal.throwIfAborted()),
  });
}

/** The start and the end of a stream, in bounded memory. */
class Excerpt {
  private head = '';
  private tail = '';
  private length = 0;
  private readonly half: number;

  constructor(
    private readonly label: string,
    limit: number,
  ) {
    this.half = Math.ceil(limit / 2);
  }

  add(text: string): void {
    const taken = this.length === this.head.length ? head(text, this.half - this.head.length) : '';
    this.head += taken;
    this.tail = tail(this.tail + text.slice(taken.length), this.half);
    this.length += text.length;
  }

  section(): string {
    if (this.length === 0) return '';
    const dropped = this.length - this.head.length - this.tail.length;
    const gap = dropped > 0 ? `\n[${dropped} characters were dropped. To keep them, send the output to a file.]\n` : '';
    return `\n\n${this.label}:\n${this.head}${gap}${this.tail}`;
  }
}
