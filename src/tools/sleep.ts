import { z } from 'zod';
import { directive } from '../agent/returns.js';
import type { Tool } from '../agent/tool.js';
import { checkOptions, is } from '../common/options.js';
import { builtIn, OVERRIDES, type Overrides } from './support/built-in.js';

const YEAR_IN_SECONDS = 366 * 24 * 60 * 60;

const schemaUpTo = (maxSeconds: number) =>
  z.object({ seconds: z.number().min(0).max(maxSeconds).describe('How long to wait. An hour is 3600, a day 86400') });

export interface SleepOptions extends Overrides<ReturnType<typeof schemaUpTo>> {
  /** Default: a year. */
  maxSeconds?: number;
}

/**
 * Lets the model wait on a timer that outlives every process. A message to the run ends it, unless a sub-agent sleeps.
 */
export function sleep(options: SleepOptions = {}): Tool {
  checkOptions('sleep()', options, { maxSeconds: is.count, ...OVERRIDES });
  const { maxSeconds = YEAR_IN_SECONDS, ...overrides } = options;
  return builtIn(overrides, {
    name: 'sleep',
    description:
      'Wait for seconds, hours or days, then go on. Waiting costs nothing and survives restarts. ' +
      'Use it to act at a later time, or between checks on something slow.',
    inputSchema: schemaUpTo(maxSeconds),
    idempotent: true,
    isPublic: true,
    parallel: false,
    run: ({ seconds }) => directive({ type: 'sleep', seconds }),
  });
}
