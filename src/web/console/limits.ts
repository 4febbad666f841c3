import type { Context } from 'hono';
import { z } from 'zod';
import type { Budget } from '../../log/spec.js';
import { readBody } from '../body.js';
import type { Env } from '../caller.js';

const limits = z.strictObject({ usd: z.number().positive().optional(), steps: z.int().positive().optional() });

/** The new limits in the body of a resume, if it has any. */
export async function readLimits(c: Context<Env>): Promise<Partial<Budget> | undefined> {
  const given = await readBody(c, limits);
  return Object.keys(given).length > 0 ? given : undefined;
}
