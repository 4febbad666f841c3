import { z } from 'zod';
import { ToolError } from '../agent/errors.js';
import type { Tool } from '../agent/tool.js';
import { checkOptions, is } from '../common/options.js';
import { builtIn, OVERRIDES, type Overrides } from './support/built-in.js';

const inputSchema = z.object({
  timezone: z.string().optional().describe('An IANA time zone, for example "Europe/Istanbul". Default: the local one'),
});

export interface GetCurrentTimeOptions extends Overrides<typeof inputSchema> {
  /** Used when the model names none. Default: the worker's. */
  timezone?: string;
}

/** Gives the date and the time in a time zone. */
export function getCurrentTime(options: GetCurrentTimeOptions = {}): Tool {
  checkOptions('getCurrentTime()', options, { timezone: is.string, ...OVERRIDES });
  const { timezone: local, ...overrides } = options;
  return builtIn(overrides, {
    name: 'get_current_time',
    description: 'Get the date, the time and the day of the week now, in any time zone. Use it instead of guessing.',
    inputSchema,
    idempotent: true,
    isPublic: true,
    run: ({ timezone }) => describeNow(timezone || local || Intl.DateTimeFormat().resolvedOptions().timeZone),
  });
}

function describeNow(timezone: string) {
  const now = new Date();
  const parts = formatIn(timezone).formatToParts(now);
  const at = Object.fromEntries(parts.map(({ type, value }) => [type, value]));
  const offset = at.timeZoneName?.replace('GMT', '') || '+00:00';
  const time = `${at.year}-${at.month}-${at.day}T${at.hour}:${at.minute}:${at.second}${offset}`;
  return { time, weekday: at.weekday, timezone, utc: now.toISOString() };
}

function formatIn(timeZone: string): Intl.DateTimeFormat {
  const date = { weekday: 'long', year: 'numeric', month: '2-digit', day: '2-digit' } as const;
  const time = { hourCycle: 'h23', hour: '2-digit', minute: '2-digit', second: '2-digit' } as const;
  try {
    return new Intl.DateTimeFormat('en-US', { ...date, ...time, timeZone, timeZoneName: 'longOffset' });
  } catch {
    throw new ToolError(`"${timeZone}" is not a time zone. Give an IANA name, such as "Asia/Tehran" or "UTC".`);
  }
}
