import { jest } from '@jest/globals';
import { Outages } from '../../src/model/outages.js';

const model = { client: {}, model: 'first' };
const failure = { cause: 'outage', reason: 'Overloaded' };

beforeEach(() => void jest.useFakeTimers({ now: 0 }));
afterEach(() => void jest.useRealTimers());

function failAt(outages, seconds, pause = 1) {
  jest.setSystemTime(seconds * 1000);
  outages.noteFailure(model, failure, { since: Date.now(), retryAt: Date.now() + pause * 1000 });
  return !!outages.findFailure(model, 'other');
}

test('a model is down after ten seconds of failures with no success, or if it asks for a longer pause', () => {
  const outages = new Outages();
  expect([0, 4, 8].map((at) => failAt(outages, at))).toEqual([false, false, false]);
  outages.noteSuccess(model);
  expect([10, 18, 19].map((at) => failAt(outages, at))).toEqual([false, false, true]);
  expect([failAt(new Outages(), 0, 60), failAt(outages, 1000)]).toEqual([true, false]);
});

test('one run at a time tries it again, and its success frees the others', () => {
  const outages = new Outages();
  const mayUse = (...runs) => runs.map((run) => !outages.findFailure(model, run));
  failAt(outages, 0, 60);
  jest.setSystemTime(31_000);
  expect(mayUse('a', 'b', 'a')).toEqual([true, false, true]);
  failAt(outages, 32);
  expect(mayUse('a', 'b')).toEqual([false, false]);
  outages.noteSuccess(model);
  expect(mayUse('a', 'b')).toEqual([true, true]);
});
