import type { Duration } from '@temporalio/common/time';
import { z } from 'zod';
import type { Tool } from '../agent/tool.js';
import { checkOptions, is } from '../common/options.js';
import { builtIn, type Overrides } from './support/built-in.js';

const inputSchema = z.object({
  question: z.string().trim().min(1).max(10_000).describe('One question, which can be understood on its own'),
  options: z.array(z.string().trim().min(1).max(500)).max(20).optional().describe('Answers to choose from'),
});

export interface AskUserOptions extends Pick<Overrides<typeof inputSchema>, 'description'> {
  /** How long a question waits for its answer. Default: without a limit. */
  timeout?: Duration;
}

/** Puts a question to the user. The run waits at no cost until `run.answer()` or `longhaul answer` gives any text. */
export function askUser(options: AskUserOptions = {}): Tool {
  checkOptions('askUser()', options, { description: is.string, timeout: is.duration });
  const { timeout, ...overrides } = options;
  return builtIn(overrides, {
    name: 'ask_user',
    description:
      'Ask the user a question, and wait for the answer, which may differ from the options. ' +
      'Ask only for what you need in order to go on and cannot find out yourself.',
    inputSchema,
    external: { timeout },
    isPublic: true,
  });
}
