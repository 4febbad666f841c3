import { type Duration, msToNumber } from '@temporalio/common/time';
import { UsageError } from './errors.js';

/** A time, a duration from now, or a time of day such as `07:00`. */
export type When = Date | Duration | (string & {});

const DAY_MS = 86_400_000;
const TIME_OF_DAY = /^([01]?\d|2[0-3]):([0-5]\d)(?::([0-5]\d))?$/;
const ISO_TIME = /^(\d{4}-\d\d-\d\d)[T ](\d\d:\d\d)/;
const LOCAL_TIME = /^[\d-]+[T ][\d:.]+$/;

/** Nothing unless it has a unit, since nobody who writes `7` means milliseconds. Nor is `6M` six minutes. */
export function readDuration(duration: unknown): number | undefined {
  try {
    const hasUnit = typeof duration === 'number' || /^\d.*[a-zA-LN-Z]$/.test(String(duration));
    return hasUnit ? msToNumber(duration as Duration) : undefined;
  } catch {
    return undefined;
  }
}

/** A schedule's deadline holds even if it has passed. Its job then goes live at once, and reports that it was late. */
export class ScheduledDeadline extends Date {}

/** In milliseconds since the epoch. A time of day is its next occurrence, by default in this machine's time zone. */
export function readDeadline(deadline: When | undefined, now = Date.now(), timeZone?: string): number | undefined {
  if (deadline === undefined) return undefined;
  if (deadline instanceof ScheduledDeadline) return deadline.getTime();
  const at = toTime(deadline, now, timeZone);
  if (at > now && !Number.isNaN(new Date(at).getTime())) return at;
  const flaw = at <= now ? 'has passed' : 'is not a time';
  throw new UsageError(
    `The deadline ${JSON.stringify(deadline)} ${flaw}. Give a time of day (07:00), an ISO time, or a duration (8h).`,
  );
}

/** A duration counts back from now, and a date begins at midnight in that zone. `NaN` if it is no time. */
export function readPastTime(when: When, now: number, timeZone?: string): number {
  if (typeof when === 'object') return Number(when);
  if (ISO_TIME.test(String(when))) return parseIsoTime(String(when));
  if (!/^\d{4}-\d\d-\d\d$/.test(String(when))) return Math.max(0, now - (readDuration(when) ?? NaN));
  const inUtc = parseIsoTime(`${when}T00:00Z`);
  // This is about noon of the day before, in that zone.
  return inUtc ? findMidnight(2 * inUtc - readClock(inUtc, timeZone) - DAY_MS / 2, timeZone) : inUtc;
}

/** Whether it names one moment, whenever it is read. */
export const isFixedTime = (when: When | undefined): boolean => typeof when === 'object' || ISO_TIME.test(String(when));

/** As `Date.parse`, which would take February 30 for March 2, and a local time that the clocks skip for a later one. */
export function parseIsoTime(text: string): number {
  const [, date = '', time = ''] = ISO_TIME.exec(text) ?? [];
  const at = Date.parse(text);
  if (Number.isNaN(at) || !new Date(`${date}T00:00Z`).toJSON()?.startsWith(date)) return NaN;
  const isSkipped =
    LOCAL_TIME.test(text) && new Date(readClock(at)).setUTCSeconds(0, 0) !== Date.parse(`${date}T${time}Z`);
  return isSkipped ? NaN : at;
}

function toTime(deadline: When, now: number, timeZone?: string): number {
  if (typeof deadline === 'object') return Number(deadline);
  if (ISO_TIME.test(String(deadline))) return parseIsoTime(String(deadline));
  const [, hours, minutes, seconds = 0] = TIME_OF_DAY.exec(String(deadline)) ?? [];
  if (hours === undefined) return now + (readDuration(deadline) ?? NaN);
  const clock = readClock(now, timeZone);
  const today = new Date(clock).setUTCHours(Number(hours), Number(minutes), Number(seconds), 0);
  const wanted = today > clock ? today : today + DAY_MS;
  const guess = now + wanted - clock;
  // The clocks may be changed before then. If that skips the time, the guess stands.
  const corrected = guess + wanted - readClock(guess, timeZone);
  return readClock(corrected, timeZone) === wanted ? corrected : guess;
}

/** What the clocks of that zone show at this moment, read as UTC. Swedish writes a time as ISO does. */
export const readClock = (at: number, timeZone?: string): number =>
  Date.parse(`${new Date(at).toLocaleString('sv', { timeZone })}Z`) + (at % 1000);

/** The date in that zone, as `2027-01-31`. */
export const readDate = (at: number, timeZone?: string): string =>
  new Date(readClock(at, timeZone)).toISOString().slice(0, 10);

/** When the next day begins in that zone. */
export const findMidnight = (now: number, timeZone?: string): number => toTime('00:00', now, timeZone);
