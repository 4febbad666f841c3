// A simulated API on a fake clock: buckets that refill steadily and hold two seconds' worth, unless a case says more.
import { jest } from '@jest/globals';
import { Pacer } from '../../src/model/pacer.js';

// The `date` header has whole seconds, so the figures depend on where in a second the clock starts.
beforeEach(() => jest.useFakeTimers({ now: Date.UTC(2026, 0, 1) }));
afterEach(() => jest.useRealTimers());

const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
const USAGE = { input_tokens: 2000, cache_read_input_tokens: 18_000, output_tokens: 300 };
const COST = { requests: 1, 'input-tokens': 2000, 'output-tokens': 300 };

function simulateApi({ kind = 'requests', perMinute = 600, holdsMs = 2000, latencyMs = 20, silent, clockMs = 0 }) {
  const perMs = perMinute / 60_000;
  const capacity = perMs * holdsMs;
  let [level, at] = [capacity, Date.now()];
  const api = { accepted: 0, refused: 0, idealMs: (count) => (count * COST[kind]) / perMs };
  api.send = async (onHeaders) => {
    [level, at] = [Math.min(capacity, level + (Date.now() - at) * perMs), Date.now()];
    const isRefused = level < 1;
    if (!isRefused) level -= COST[kind];
    const stated = {
      limit: perMinute,
      remaining: Math.max(0, kind === 'requests' ? Math.floor(level) : Math.round(level / 1000) * 1000),
      reset: new Date(at + clockMs + (capacity - level) / perMs).toISOString(),
    };
    const headers = new Headers({ date: new Date(at + clockMs).toUTCString() });
    if (!silent)
      for (const [name, value] of Object.entries(stated)) headers.set(`anthropic-ratelimit-${kind}-${name}`, value);
    if (isRefused) {
      api.refused++;
      headers.set('retry-after', Math.ceil((1 - level) / perMs / 1000));
      await pause(20);
      throw Object.assign(new Error('Slow down'), { status: 429, headers });
    }
    api.accepted++;
    await pause(latencyMs);
    onHeaders(headers);
    await pause(300);
    return { usage: USAGE };
  };
  return api;
}

const client = {};
const request = (more) => ({
  client,
  model: 'm',
  tokens: 20_000,
  signal: new AbortController().signal,
  onLimited() {},
  ...more,
});

async function takeSteps(pacer, api, steps, isBackground) {
  const began = Date.now();
  while (steps > 0) {
    try {
      await pacer.send(request({ isBackground }), api.send);
      steps--;
    } catch (error) {
      await pause(error.headers.get('retry-after') * 1000);
    }
  }
  return Date.now() - began;
}

test.each([
  ['one worker', 1, {}],
  ['two workers', 2, {}],
  ['four workers', 4, {}],
  ['two workers whose headers come late', 2, { latencyMs: 700 }],
  ['two workers and a bucket of a minute', 2, { perMinute: 200, holdsMs: 60_000, latencyMs: 1500 }],
  ['a clock that is an hour off', 2, { clockMs: 3_600_000 }],
  ['a limit on input that is mostly cached', 2, { kind: 'input-tokens', perMinute: 1_200_000 }],
  ['requests that are larger than the bucket', 1, { kind: 'input-tokens', perMinute: 40_000 }],
  ['a limit on output', 2, { kind: 'output-tokens', perMinute: 180_000 }],
  ['a back end without the headers', 1, { silent: true }],
  ['the same, with two workers', 2, { silent: true }],
  ['the same, with a low limit', 1, { silent: true, perMinute: 60 }],
])('a batch keeps to the limit, is seldom refused, and lets a lone run by: %s', async (_name, workers, options) => {
  const api = simulateApi(options);
  const pacers = Array.from({ length: workers }, () => new Pacer(100));
  const batch = Promise.all(Array.from({ length: 100 }, (_, n) => takeSteps(pacers[n % workers], api, 6, true)));
  const lone = pause(api.idealMs(300)).then(() => takeSteps(pacers[0], api, 3, false));
  await jest.runAllTimersAsync();
  const figures = {
    time: Math.max(...(await batch)) / api.idealMs(603),
    refused: api.refused / api.accepted,
    lone: (await lone) / api.idealMs(603),
  };
  expect(figures.time).toBeLessThan(1.1);
  expect(figures.refused).toBeLessThan(0.1);
  expect(figures.lone).toBeLessThan(0.06);
});

test('no more requests are open than the worker allows, and a cancelled one leaves the queue', async () => {
  const pacer = new Pacer(1);
  const order = [];
  const cancel = new AbortController();
  const send = (name, more) =>
    pacer
      .send(request(more), async () => (order.push(name), await pause(100), { usage: USAGE }))
      .catch(() => order.push(`no ${name}`));
  void send('first', { isBackground: true });
  void send('batch', { isBackground: true });
  void send('cancelled', { signal: cancel.signal });
  void send('person');
  await jest.advanceTimersByTimeAsync(50);
  cancel.abort();
  await jest.runAllTimersAsync();
  expect(order).toEqual(['first', 'no cancelled', 'person', 'batch']);
});

test("one model's limit holds back no request to another", async () => {
  const pacer = new Pacer(100);
  const api = simulateApi({ perMinute: 60 });
  const limited = Promise.all(Array.from({ length: 20 }, () => takeSteps(pacer, api, 1, true)));
  await jest.advanceTimersByTimeAsync(2000);
  const other = jest.fn(async () => ({ usage: USAGE }));
  await pacer.send(request({ model: 'other', isBackground: true }), other);
  expect([other.mock.calls.length, api.accepted < 10]).toEqual([1, true]);
  await jest.runAllTimersAsync();
  await limited;
});

test('tenants take turns, and so do the batches of one', async () => {
  const pacer = new Pacer(1);
  const order = [];
  const send = (tenant, batch) =>
    pacer.send(request({ isBackground: true, tenant, batch }), async () => (order.push(batch), { usage: USAGE }));
  const many = (count, ...lane) => Array.from({ length: count }, () => send(...lane));
  await Promise.all([
    ...many(5, 'large', 'a'),
    ...many(2, 'large', 'b'),
    ...many(2, 'small', 'c'),
    send(undefined, 'd'),
  ]);
  expect(order.join('')).toBe('aacdbcabaa');
});
