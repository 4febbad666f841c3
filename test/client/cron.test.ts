import { CronExpressionParser } from 'cron-parser';
import fc from 'fast-check';
import { findDeadlineBase, findDueTime, toSpec } from '../../src/client/cron/index.js';
import { readDeadline } from '../../src/common/time.js';
import { startStack } from '../support/stack.js';

let s;
let count = 0;
beforeAll(async () => {
  s = await startStack([]);
  await s.stopWorkers();
});
afterAll(() => s.close());

const NOW = Date.parse('2027-01-01T00:00Z');
const DAY = 86_400_000;

/** The due times of the firings that the real server lists. */
async function listDue(cron, timeZone, from, days) {
  const scheduleId = `cron-${count++}`;
  const action = { type: 'startWorkflow', workflowType: 'none', taskQueue: 'none' };
  const { spec } = toSpec({ cron, timeZone }, NOW);
  await s.temporal.schedule.create({ scheduleId, spec, action, state: { paused: true } });
  const [startTime, endTime] = [0, days * DAY].map((ms) => ({ seconds: (Date.parse(from) + ms) / 1000 }));
  const request = { namespace: 'default', scheduleId, startTime, endTime };
  const { startTime: times } = await s.temporal.workflowService.listScheduleMatchingTimes(request);
  const due = new Set(times.map(({ seconds }) => findDueTime({ cron, timeZone }, Number(seconds) * 1000)));
  return [...due].map((at) => new Date(at).toISOString());
}

const days = async (cron, length = 31) =>
  (await listDue(cron, 'UTC', '2027-01-01T00:00:01Z', length)).map((at) => at.slice(5, 10)).join(' ');

test.each([
  ['0 9 13 * 5', '01-01 01-08 01-13 01-15 01-22 01-29'],
  ['0 9 */2 * 5', '01-01 01-15 01-29'],
  ['0 9 1-31/2 2 5', ''],
  ['0 9 1-10 * */7', '01-03 01-10'],
  ['0 9 * * 1#3', '01-18'],
  ['0 9 ? * mon#1,FRI#5', '01-04 01-29'],
  ['0 9 2 * 1#3', '01-02 01-18'],
  ['0 9 * * 7', '01-03 01-10 01-17 01-24 01-31'],
  ['0 9 * * 0,7,sun', '01-03 01-10 01-17 01-24 01-31'],
  ['0 9 * January Wednesday', '01-06 01-13 01-20 01-27'],
  ['0 9 1-3,2-4 jan-mar *', '01-01 01-02 01-03 01-04'],
  [' @weekly ', '01-03 01-10 01-17 01-24 01-31'],
  ['@monthly', '02-01'],
])('in January, "%s" starts on: %s', async (cron, expected) => expect(await days(cron)).toBe(expected));

test('a date that never comes leaves the weekday', async () => {
  expect(await days('0 9 31 2 1', 60)).toBe('02-01 02-08 02-15 02-22');
});

test.each([
  ['Europe/Berlin', '30 2 * * *', '2027-03-27T12:00Z', ['03-28T01:00']],
  ['Europe/Berlin', '30 2 * * 1', '2027-03-27T12:00Z', []],
  ['Europe/Berlin', '0 2,3 * * *', '2027-03-27T12:00Z', ['03-28T01:00']],
  ['Europe/Berlin', '*/30 2 * * *', '2027-03-27T12:00Z', []],
  ['Europe/Berlin', '30 2 * * *', '2050-03-26T12:00Z', ['03-27T01:00']],
  ['America/Santiago', '@daily', '2027-09-04T12:00Z', ['09-05T04:00']],
  ['Europe/Berlin', '0 1 * * *', '2027-10-30T12:00Z', ['10-30T23:00']],
  ['Europe/Berlin', '*/30 1 * * *', '2027-10-30T12:00Z', ['10-30T23:00', '10-30T23:30']],
  ['Europe/Berlin', '30 2 * * *', '2027-10-30T12:00Z', ['10-31T00:30']],
  ['Europe/London', '@daily', '2027-10-30T12:00Z', ['10-30T23:00']],
  ['America/New_York', '30 1 * * *', '2027-11-06T12:00Z', ['11-07T05:30']],
  ['America/New_York', '*/60 1 * * *', '2027-11-06T12:00Z', ['11-07T05:00', '11-07T06:00']],
  ['Australia/Lord_Howe', '0 1 * * *', '2027-04-03T00:00Z', ['04-03T14:00']],
])('as the clocks change in %s, "%s" after %s is due at %j', async (timeZone, cron, from, expected) => {
  expect((await listDue(cron, timeZone, from, 1)).map((at) => at.slice(5, 16))).toEqual(expected);
});

test('Temporal starts a job at the times that cron-parser gives', async () => {
  const field = (min, max) => {
    const value = fc.integer({ min, max });
    const range = fc.tuple(value, value).map((ends) => ends.toSorted((a, b) => a - b).join('-'));
    const list = fc.uniqueArray(value, { minLength: 1, maxLength: 3 }).map(String);
    const stepped = fc.tuple(range, fc.integer({ min: 2, max: 5 })).map((parts) => parts.join('/'));
    return fc.oneof(list, range, stepped);
  };
  const orAll = (some) => fc.oneof(fc.constant('*'), some);
  // The library differs from crontab on "*/2" for a day, and by minutes on a time that the clocks skip.
  const cron = fc.tuple(
    fc.integer({ min: 0, max: 59 }),
    fc.oneof(field(3, 23), fc.constantFrom('0', '1')),
    orAll(field(1, 28)),
    orAll(field(1, 12)),
    orAll(fc.oneof(field(1, 7), fc.constantFrom('0#1', '3#5'))),
  );
  const zone = fc.constantFrom('UTC', 'Europe/Berlin', 'America/New_York', 'Asia/Kolkata', 'Australia/Sydney');
  const property = fc.asyncProperty(cron, zone, async (fields, tz) => {
    const from = '2027-09-28T00:00:01Z';
    const options = { tz, currentDate: from, endDate: Date.parse(from) + 42 * DAY };
    const expected = [...CronExpressionParser.parse(fields.join(' '), options)].map((at) => at.toISOString());
    expect(await listDue(fields.join(' '), tz, from, 42)).toEqual(expected);
  });
  await fc.assert(property, { seed: 1, numRuns: 40 });
});

test.each([
  ['0 9 13 * 5', 'UTC', [/either/]],
  ['0 9 1 * */7', 'UTC', [/Both/]],
  ['*/45 * * * *', 'Europe/Berlin', [/minute 0, 45\./]],
  ['30 2 * * *', 'Europe/Berlin', [/2027-03-28 .* skip 02:30.* at 03:00/, /2027-10-31 .* repeat 02:30.* once/]],
  ['*/15 2 * * *', 'America/New_York', [/skip 02:00.* leaves/]],
  ['*/15 7 * * 1-5', 'Europe/Berlin', []],
])('"%s" in %s comes with the notices %s', (cron, timeZone, expected) => {
  expect(toSpec({ cron, timeZone }, NOW).notices).toEqual(expected.map((words) => expect.stringMatching(words)));
});

test.each([
  ['0 0 9 * * *', /five fields/],
  ['0 9 * * * 2030', /five fields/],
  ['9 * * *', /five fields/],
  ['0 9 * * * # daily', /five fields/],
  ['CRON_TZ=Asia/Tokyo 0 9 * * *', /time zone is an option/],
  ['@reboot', /short forms/],
  ['*/90 * * * *', /wider.*@every/],
  ['0 */36 * * *', /wider/],
  ['*/0 * * * *', /no minute/],
  ['60 9 * * *', /no minute/],
  ['0 22-2 * * *', /no hour/],
  ['0 9, * * *', /empty item/],
  ['0 9 L * *', /no L, W or H/],
  ['0 9 15W * *', /no L, W or H/],
  ['0 9 * * friL', /no weekday/],
  ['H 9 * * *', /no L, W or H/],
  ['0 9 * * 1#6', /no weekday/],
  ['0 9 * * 8', /no weekday/],
  ['0 9 * * monkey', /no weekday/],
])('"%s" is refused', (cron, cause) => expect(() => toSpec({ cron, timeZone: 'UTC' })).toThrow(cause));

test('a job that the clocks have moved onto its deadline does not get a day for it', () => {
  const [timeZone, due] = ['Europe/Berlin', Date.parse('2027-03-28T01:00Z')];
  expect(readDeadline('03:00', findDeadlineBase({ timeZone }, due), timeZone)).toBe(due);
});
