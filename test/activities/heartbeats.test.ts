import { jest } from '@jest/globals';
import { Heartbeats } from '../../src/activities/heartbeats.js';

beforeEach(() => jest.useFakeTimers());
afterEach(() => jest.useRealTimers());

function start() {
  const began = Date.now();
  const sent = [];
  const heartbeats = new Heartbeats(() => sent.push(Date.now() - began));
  return { sent, heartbeats, hold: heartbeats.keepUp() };
}

test('a quiet attempt stays within the timeout of 5 s, on at most 0.4 heartbeats a second', () => {
  const { sent, hold } = start();
  jest.advanceTimersByTime(60_000);
  hold[Symbol.dispose]();
  jest.advanceTimersByTime(60_000);
  expect(sent.length).toBeLessThanOrEqual(24);
  expect(Math.max(...[...sent, 60_000].map((at, n) => at - (sent[n - 1] ?? 0)))).toBeLessThanOrEqual(3000);
});

test('changes that come together go out together, and put off the regular one', () => {
  const { sent, heartbeats } = start();
  jest.advanceTimersByTime(2000);
  for (let n = 0; n < 5; n++) {
    heartbeats.sendSoon();
    jest.advanceTimersByTime(5);
  }
  jest.advanceTimersByTime(2500);
  expect(sent).toEqual([2050]);
});

test('a cancel is asked for often, but not for ever', () => {
  const { sent, heartbeats } = start();
  heartbeats.expectCancel();
  jest.advanceTimersByTime(10_000);
  expect([sent.slice(0, 3), sent.filter((at) => at > 4000).length]).toEqual([[50, 150, 250], 2]);
});
