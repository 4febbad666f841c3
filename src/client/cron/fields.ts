/** Reads the five fields of a cron as crontab does. */
import { DAYS_OF_WEEK, MONTHS } from '@temporalio/client';
import { CronExpressionParser } from 'cron-parser';
import { errorMessage } from '../../common/errors.js';

const FIELDS = ['minute', 'hour', 'dayOfMonth', 'month', 'dayOfWeek'] as const;
type Field = (typeof FIELDS)[number];

const WORDS = { minute: 'minute', hour: 'hour', dayOfMonth: 'day of the month', month: 'month', dayOfWeek: 'weekday' };
const SIZES = { minute: 60, hour: 24, dayOfMonth: 31, month: 12, dayOfWeek: 7 };
const SHORTHANDS = new Map([
  ['@yearly', '0 0 1 1 *'],
  ['@annually', '0 0 1 1 *'],
  ['@monthly', '0 0 1 * *'],
  ['@weekly', '0 0 * * 0'],
  ['@daily', '0 0 * * *'],
  ['@midnight', '0 0 * * *'],
  ['@hourly', '0 * * * *'],
]);

export interface Times {
  minute: number[];
  hour: number[];
  /** Neither field starts with `*`. Crontab runs such a job once, also when the clocks skip or repeat its time. */
  isFixed: boolean;
}

export interface Cron extends Times {
  month: number[];
  /** A day must be in both lists of one of these. Sunday is 0. */
  days: { dayOfMonth: number[]; dayOfWeek: number[] }[];
  /** What people often expect otherwise. */
  notices: string[];
}

export function splitFields(cron: string): Record<Field, string> | undefined {
  const parts = (SHORTHANDS.get(cron.trim()) ?? cron).trim().split(/\s+/);
  if (parts.length !== FIELDS.length) return undefined;
  return Object.fromEntries(FIELDS.map((field, at) => [field, parts[at]])) as Record<Field, string>;
}

export function readCron(cron: string): Cron {
  const text = splitFields(cron);
  if (!text) throw new Error(explainShape(cron.trim()));
  const notices = FIELDS.flatMap((field) => checkSteps(field, text[field]));
  const dates = readValues('dayOfMonth', text.dayOfMonth);
  const weekdays = readWeekdays(text.dayOfWeek);
  const needsBoth = startsWithStar(text.dayOfMonth) || startsWithStar(text.dayOfWeek);
  const days = needsBoth
    ? weekdays.map((days) => ({ ...days, dayOfMonth: days.dayOfMonth.filter((date) => dates.includes(date)) }))
    : [{ dayOfMonth: dates, dayOfWeek: readValues('dayOfWeek', '*') }, ...weekdays];
  if ([text.dayOfMonth, text.dayOfWeek].every((field) => !/^[*?]$/.test(field))) {
    notices.push(
      needsBoth
        ? 'Both the day of the month and the weekday must match, as in crontab when one of them starts with "*".'
        : 'It starts on either the day of the month or the weekday, as in crontab. For a third Monday, write 1#3.',
    );
  }
  return { ...readTimes(text), month: readValues('month', text.month), days, notices };
}

export const readTimes = ({ minute, hour }: Record<Field, string>): Times => ({
  minute: readValues('minute', minute),
  hour: readValues('hour', hour),
  isFixed: !startsWithStar(minute) && !startsWithStar(hour),
});

const startsWithStar = (text: string) => /^[*?]/.test(text);

function explainShape(cron: string): string {
  if (/^(CRON_)?TZ=/.test(cron)) return 'the time zone is an option of its own';
  if (cron.startsWith('@')) return `the short forms are ${[...SHORTHANDS.keys()].join(', ')} and @every`;
  // Of six fields, some programs take the first for seconds and others the last for a year.
  return 'a cron has five fields (minute, hour, day of the month, month, weekday), with no seconds and no year';
}

/** A step counts from the start of its field each time round, so it is an interval only if it divides the field. */
function checkSteps(field: Field, text: string): string[] {
  return [...text.matchAll(/([^,/]+)\/(\d+)/g)].flatMap(([item, range, step]) => {
    if (Number(step) > SIZES[field]) {
      throw new Error(`the step in "${item}" is wider than the field for the ${WORDS[field]}. An interval is "@every"`);
    }
    if (range !== '*' || SIZES[field] % Number(step) === 0) return [];
    return `"${item}" is no even interval: it means the ${WORDS[field]} ${readValues(field, item).join(', ')}.`;
  });
}

/** `1#3`, the third Monday, is the Monday among the days 15 to 21. */
function readWeekdays(text: string): Cron['days'] {
  const items = text.split(',');
  const plain = items.filter((item) => !item.includes('#'));
  const groups = [...(plain.length > 0 ? [plain.join(',')] : []), ...items.filter((item) => item.includes('#'))];
  return groups.map((group) => {
    const dayOfWeek = [...new Set(readValues('dayOfWeek', group).map((day) => day % 7))];
    const week = Number(group.split('#')[1] ?? 0);
    return { dayOfWeek, dayOfMonth: readValues('dayOfMonth', '*').filter((d) => !week || Math.ceil(d / 7) === week) };
  });
}

/** The library reads each item of a list alone, because it refuses a value that comes twice, and crontab does not. */
function readValues(field: Field, text: string): number[] {
  const values = text.split(',').flatMap((item): readonly (number | string)[] => {
    const short = item.replace(/[a-z]{4,}/gi, shortenName);
    try {
      if (/[HLW]/.test(short.replace(/[a-z]{3}/gi, ''))) throw new Error('crontab has no L, W or H');
      if (!item) throw new Error('its list has an empty item');
      return CronExpressionParser.parse(FIELDS.map((each) => (each === field ? short : '*')).join(' ')).fields[field]
        .values;
    } catch (error) {
      throw new Error(`"${text}" is no ${WORDS[field]} (${errorMessage(error)})`, { cause: error });
    }
  });
  return [...new Set(values.map(Number))];
}

const shortenName = (word: string) =>
  [...MONTHS, ...DAYS_OF_WEEK].some((name) => name.startsWith(word.toUpperCase())) ? word.slice(0, 3) : word;
