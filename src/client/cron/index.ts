/** Makes a Temporal Schedule keep to what a cron means in crontab. */
import { type CalendarSpec, DAYS_OF_WEEK, MONTHS, type ScheduleSpec } from '@temporalio/client';
import { readClock } from '../../common/time.js';
import type { Timetable } from '../schedule-store.js';
import { listClockChanges, listOddMinutes } from './clock-changes.js';
import { type Cron, readCron, readTimes, splitFields, type Times } from './fields.js';

const HOUR_MS = 3_600_000;
const HORIZON_MS = 30 * 365 * 24 * HOUR_MS;

/** It throws the reason if the timetable cannot be kept. */
export function toSpec({ cron, timeZone }: Timetable, now = Date.now()): { spec: ScheduleSpec; notices: string[] } {
  // An unknown zone fails here, with or without a calendar.
  readClock(now, timeZone);
  if (/^\s*@every\s/.test(cron)) return { spec: { cronExpressions: [cron.trim()], timezone: timeZone }, notices: [] };
  const read = readCron(cron);
  const { minute, hour, isFixed } = read;
  const month = pick(MONTHS, read.month, 1);
  const calendars = read.days.map(({ dayOfMonth, dayOfWeek }): CalendarSpec => {
    return { minute, hour, month, dayOfMonth, dayOfWeek: pick(DAYS_OF_WEEK, dayOfWeek, 0) };
  });
  const changes = listClockChanges(timeZone, now, now + HORIZON_MS).flatMap((change) => {
    const time = listOddMinutes(change, timeZone).find((clock) => hasTime(read, clock) && hasDay(read, clock));
    return time ? { time, isSkipped: change.shift > 0, after: new Date(readClock(change.at, timeZone)) } : [];
  });
  const skips = changes.filter(({ isSkipped }) => isSkipped);
  // Temporal leaves out a time that the clocks skip.
  if (isFixed) calendars.push(...toCalendars(skips.map(({ after }) => after)));

  const notices = [...read.notices];
  const [skip] = skips;
  const repeat = changes.find(({ isSkipped }) => !isSkipped);
  if (skip && hour.length < 24) {
    const outcome = isFixed ? `starts at ${timeOf(skip.after)}` : 'leaves that time out';
    notices.push(`On ${dateOf(skip.time)} the clocks skip ${timeOf(skip.time)}. On such a day it ${outcome}.`);
  }
  if (repeat && hour.length < 24) {
    const outcome = isFixed ? 'starts once' : 'may start at both';
    notices.push(`On ${dateOf(repeat.time)} the clocks repeat ${timeOf(repeat.time)}. On such a day it ${outcome}.`);
  }
  return { spec: { calendars, timezone: timeZone }, notices };
}

/**
 * The time of the cron for which Temporal fired. They differ only around the moment when the clocks go back, where
 * Temporal may fire twice for one time: west of UTC for the hour that repeats, and east of it for the hour before.
 */
export function findDueTime({ cron, timeZone }: Timetable, firedAt: number): number {
  const [change] = listClockChanges(timeZone, firedAt - 2 * HOUR_MS, firedAt + 2 * HOUR_MS);
  const fields = splitFields(cron);
  if (!fields || !change || firedAt < change.at + change.shift || firedAt >= change.at - change.shift) return firedAt;
  const times = readTimes(fields);
  if (!hasTime(times, new Date(readClock(firedAt, timeZone)))) return firedAt - HOUR_MS;
  return times.isFixed && firedAt >= change.at ? firedAt + change.shift : firedAt;
}

/** A time of day that the clocks have just skipped is still to come, or a start at 02:00 by 03:00 would get a day. */
export function findDeadlineBase({ timeZone }: Timetable, due: number): number {
  return readClock(due, timeZone) - readClock(due - 1, timeZone) > 1 ? due - 1 : due;
}

const hasTime = ({ minute, hour }: Times, clock: Date) =>
  minute.includes(clock.getUTCMinutes()) && hour.includes(clock.getUTCHours());

const hasDay = ({ month, days }: Cron, clock: Date) =>
  month.includes(clock.getUTCMonth() + 1) &&
  days.some((day) => day.dayOfMonth.includes(clock.getUTCDate()) && day.dayOfWeek.includes(clock.getUTCDay()));

/** One calendar serves all the years with the same date and time. */
function toCalendars(clocks: Date[]): CalendarSpec[] {
  const inYear = (clock: Date) => clock.toISOString().slice(5);
  return [...new Map(clocks.map((clock) => [inYear(clock), clock]))].map(([key, clock]) => ({
    year: clocks.filter((other) => inYear(other) === key).map((other) => other.getUTCFullYear()),
    month: MONTHS[clock.getUTCMonth()],
    dayOfMonth: clock.getUTCDate(),
    hour: clock.getUTCHours(),
    minute: clock.getUTCMinutes(),
    comment: 'For a time that the clocks skip',
  }));
}

const pick = <Name>(names: readonly Name[], numbers: number[], first: number) =>
  names.filter((_, index) => numbers.includes(first + index));

const dateOf = (clock: Date) => clock.toISOString().slice(0, 10);
const timeOf = (clock: Date) => clock.toISOString().slice(11, 16);
