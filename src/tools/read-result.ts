import { z } from 'zod';
import type { Tool } from '../agent/tool.js';
import { checkOptions } from '../common/options.js';
import { builtIn, OVERRIDES, type Overrides } from './support/built-in.js';
import { offsetSchema, readPage } from './support/paging.js';

const PAGE_SIZE = 20_000;

const inputSchema = z.object({
  call: z.string().min(1).describe("The call's id, or STEP:CALL where the same id was used in several steps"),
  offset: offsetSchema,
  length: z.int().min(1).default(PAGE_SIZE).describe(`How many characters to read. At most ${PAGE_SIZE} are returned`),
});

export type ReadResultOptions = Overrides<typeof inputSchema>;

/** Reads on in an earlier result that was cut for length, 20,000 characters at a time. */
export function readResult(overrides: ReadResultOptions = {}): Tool {
  checkOptions('readResult()', overrides, OVERRIDES);
  return builtIn(overrides, {
    name: 'read_result',
    description:
      'Read any part of an earlier tool result that was too long to show whole. ' +
      'Use it instead of running that tool again.',
    inputSchema,
    idempotent: true,
    isPublic: true,
    run: async ({ call, offset, length }, context) =>
      readPage([await context.wholeResult(call)], offset, Math.min(length, PAGE_SIZE)),
  });
}
