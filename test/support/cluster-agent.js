import { appendFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { z } from 'zod';
import { defineAgent, defineTool } from '../../dist/index.js';

const tool = (name, options) =>
  defineTool({
    name,
    description: 'Notes when it begins and when it is done.',
    inputSchema: z.object({
      tag: z.string(),
      ms: z.number().default(0),
      blockMs: z.number().default(0),
      diesUntil: z.number().default(0),
      strays: z.boolean().default(false),
    }),
    ...options,
    async run({ tag, ms, blockMs, diesUntil, strays }, { attempt, idempotencyKey, signal }) {
      const note = (phase) =>
        appendFileSync(
          process.env.EFFECTS_FILE,
          `${JSON.stringify({ tag, phase, pid: process.pid, attempt, idempotencyKey })}\n`,
        );
      note('begun');
      if (attempt < diesUntil) process.kill(process.pid, 'SIGKILL');
      if (strays) void Promise.reject(new Error('Nobody awaits this.'));
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, blockMs);
      await sleep(ms, undefined, { signal });
      note('done');
      return `${tag} ok`;
    },
  });

export const look = tool('look', { idempotent: true });
export const charge = tool('charge');
export const refund = tool('refund', { needsApproval: true });

export default defineAgent({ name: 'cluster', tools: [charge, look] });
