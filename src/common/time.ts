import { type Duration, msToNumber } from '@temporalio/common/time';
import { UsageError } from './errors.js';

/** A time, a duration from now, or a time of day such as `07:00`. */
export type When = Date | Duration | (string & {});

const TIME_OF_DAY = /^([01]?\d|2[0-3]):([0-5]\d)(?::([0-5]\d))?$/;
const ISO_TIME = /^\d{4}-\d\d-\d\d[T ]\d\d:\d\d/;

/** Nothing unless it has a unit, since nobody who writes `7` means milliseconds. Nor is `6M` six minutes. */
export function readDuration(duration: unknown): number | undefined {
  try {
    const hasUnit = typeof duration === 'number' || /^\d.*[a-zA-LN-Z]$/.test(String(duration));
    return hasUnit ? msToNumber(duration as Duration) : undefined;
  } catch {
    return undefined;
  }
}

/** In milliseconds since the epoch. A time of day is its next occurrence, in this machine's time zone. */
export function readDeadline(deadline: When | undefined, now = Date.now()): number | undefined {
  if (deadline === undefined) return undefined;
  const at = toTime(deadline, now);
  if (at > now && !Number.isNaN(new Date(at).getTime())) return at;
  const flaw = at <= now ? 'has passed' : 'is not a time';
  throw new UsageError(
    `The deadline ${JSON.stringify(deadline)} ${flaw}. Give a time of day (07:00), an ISO time, or a duration (8h).`,
  );
}

/** Whether it names one moment, whenever it is read. */
export const isFixedTime = (when: When | undefined): boolean => typeof when === 'object' || ISO_TIME.test(String(when));

function toTime(deadline: When, now: number): number {
  if (typeof deadline === 'object') return Number(deadline);
  if (ISO_TIME.test(String(deadline))) return Date.parse(String(deadline));
  const [, hours, minutes, seconds = 0] = TIME_OF_DAY.exec(String(deadline)) ?? [];
  if (hours === undefined) return now + (readDuration(deadline) ?? NaN);
  const day = new Date(now);
  const atThatTime = () => day.setHours(Number(hours), Number(minutes), Number(seconds), 0);
  if (atThatTime() <= now) day.setDate(day.getDate() + 1);
  return atThatTime();
}
