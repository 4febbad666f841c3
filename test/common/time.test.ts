import { execFileSync } from 'node:child_process';
import { readDeadline } from '../../src/common/time.js';

const now = new Date(2027, 0, 1, 22, 30).getTime();

test.each([
  ['07:00', new Date(2027, 0, 2, 7)],
  ['23:15', new Date(2027, 0, 1, 23, 15)],
  ['22:30', new Date(2027, 0, 2, 22, 30)],
  ['8h', new Date(now + 8 * 3_600_000)],
  [90_000, new Date(now + 90_000)],
  ['2027-01-05T07:00', new Date(2027, 0, 5, 7)],
  ['2027-01-05T07:00:00Z', new Date(Date.UTC(2027, 0, 5, 7))],
  ['2028-02-29 07:00:30.5', new Date(2028, 1, 29, 7, 0, 30, 500)],
  ['2027-01-05T24:00', new Date(2027, 0, 6)],
  [new Date(now + 1), new Date(now + 1)],
])('the deadline %j', (given, time) => expect(readDeadline(given, now)).toBe(time.getTime()));

test.each([
  ['Asia/Tokyo', '2027-01-01T16:00:00.250Z', '07:00', '2027-01-01T22:00Z'],
  ['Asia/Kolkata', '2027-01-01T16:00Z', '07:00', '2027-01-02T01:30Z'],
  ['Europe/Berlin', '2027-03-27T21:00Z', '07:00', '2027-03-28T05:00Z'],
  ['Europe/Berlin', '2027-03-27T21:00Z', '02:30', '2027-03-28T01:30Z'],
  ['Europe/Berlin', '2027-10-30T21:00Z', '07:00', '2027-10-31T06:00Z'],
])('in %s at %s, the deadline %s', (timeZone, at, given, time) => {
  expect(readDeadline(given, Date.parse(at), timeZone)).toBe(Date.parse(time));
});

test.each([
  ['7', /not a time/],
  ['6M', /not a time/],
  ['25:00', /not a time/],
  ['tomorrow', /not a time/],
  [Infinity, /not a time/],
  [new Date(NaN), /not a time/],
  ['2027-02-30T07:00', /not a time/],
  ['2027-02-29 07:00', /not a time/],
  ['2027-04-31T07:00:00+02:00', /not a time/],
  ['2027-13-01 07:00', /not a time/],
  ['2027-03-01 07:60', /not a time/],
  ['2027-03-01 07:00:61', /not a time/],
  ['2027-03-01T24:30Z', /not a time/],
  ['2026-01-01T07:00', /has passed/],
])('the deadline %j is refused', (given, cause) => expect(() => readDeadline(given, now)).toThrow(cause));

test('a local time that the clocks skip is no time', () => {
  const time = new URL('../../dist/common/time.js', import.meta.url);
  const script = `console.log(...['02:30', '03:30'].map((at) => parseIsoTime('2027-03-28T' + at)))`;
  const args = ['--input-type=module', '--eval', `import { parseIsoTime } from '${time.href}'; ${script}`];
  const printed = execFileSync(process.execPath, args, { env: { TZ: 'Europe/Berlin' }, encoding: 'utf8' });
  expect(printed).toBe(`NaN ${Date.parse('2027-03-28T01:30Z')}\n`);
});
