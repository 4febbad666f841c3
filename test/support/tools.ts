import { setTimeout as sleep } from 'node:timers/promises';
import { z } from 'zod';
import { defineTool, RetryableError, ToolError } from '../../src/index.js';

const ERRORS = { plain: Error, final: ToolError, retryable: RetryableError };

/** Every try of a puppet's body, in order. */
export const tries = [];
export const triesOf = (tag) => tries.filter((each) => each.tag === tag);

/** A tool that does what its input says. */
export const puppet = (name, options = {}) =>
  defineTool({
    name,
    description: 'Does as it is told.',
    inputSchema: z.object({
      tag: z.string(),
      ms: z.number().default(0),
      size: z.number().optional(),
      throws: z.enum(['plain', 'final', 'retryable']).optional(),
      succeedsAt: z.number().default(99),
    }),
    retry: { initialInterval: '10ms' },
    ...options,
    async run({ tag, ms, size, throws, succeedsAt }, { idempotencyKey, attempt, signal, progress }) {
      const record = {
        tag,
        idempotencyKey,
        attempt,
        signal,
        overlaps: tries.filter((other) => !other.ended).map((other) => other.tag),
        ended: false,
      };
      tries.push(record);
      try {
        if (ms) progress(`${tag} is busy`);
        await sleep(ms, undefined, { signal });
        if (throws && attempt < succeedsAt) throw new ERRORS[throws](`${tag} broke`);
        return size ? `<${tag.padEnd(size - 2, '.')}>` : `${tag} ok`;
      } finally {
        record.ended = true;
      }
    },
  });

/** One dollar at the default model's prices. */
export const DOLLAR = { input_tokens: 0, output_tokens: 100_000 };
