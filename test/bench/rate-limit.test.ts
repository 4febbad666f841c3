import { RateLimit } from '../../bench/harness/rate-limit.js';

const LIMIT = { perMinute: 600, burst: 20 };

const countAccepted = (limit, now) =>
  Array.from({ length: 50 }, () => limit.take(now)).filter((t) => t.isAccepted).length;

test('the bucket refills steadily, and never holds more than its burst', () => {
  const limit = new RateLimit(LIMIT, 0);
  expect([0, 50, 100, 1100, 60_000].map((now) => countAccepted(limit, now))).toEqual([20, 0, 1, 10, 20]);
  expect(limit.tally).toEqual({ accepted: 51, refused: 199 });
});

test('a refusal says when to try again, and when the bucket will be full', () => {
  const limit = new RateLimit(LIMIT, 0);
  countAccepted(limit, 0);
  expect(limit.take(0).headers).toMatchObject({
    'anthropic-ratelimit-requests-limit': 600,
    'anthropic-ratelimit-requests-remaining': 0,
    'anthropic-ratelimit-requests-reset': '1970-01-01T00:00:02Z',
    'retry-after': 1,
  });
});

test('a limit without headers tells nothing but the refusal', () => {
  const limit = new RateLimit({ ...LIMIT, hasHeaders: false }, 0);
  countAccepted(limit, 0);
  expect(limit.take(0)).toEqual({ isAccepted: false, headers: {} });
});
