import { jest } from '@jest/globals';
import { ActivityAttempt } from '../../src/activities/attempt.js';
import { Heartbeats } from '../../src/activities/heartbeats.js';
import { defineAgent } from '../../src/index.js';
import { apiError, sequence, text, toolCall } from '../../src/testing/index.js';
import { startStack, until } from '../support/stack.js';
import { puppet } from '../support/tools.js';

const agents = [
  defineAgent({ name: 'main', tools: [puppet('look', { idempotent: true })] }),
  defineAgent({ name: 'limited', model: 'claude-opus-5-6' }),
];
const words = (count) => Array.from({ length: count }, (_, n) => `word${n} `).join('');

let s;
beforeAll(async () => (s = await startStack(agents)));
afterAll(() => s.close());
afterEach(() => jest.restoreAllMocks());

/** Follows a run to its end. The model's first reply waits until the worker knows of the follower. */
async function runFollowed(script) {
  const follow = jest.spyOn(ActivityAttempt.prototype, 'follow');
  const run = await s.start((...args) => until(() => follow.mock.calls.length).then(() => script(...args)));
  await until(() => s.model.requestCount);
  for await (const event of run.events()) if (event.type === 'end') break;
  return run;
}

test('text causes heartbeats only while somebody follows', async () => {
  const soon = jest.spyOn(Heartbeats.prototype, 'sendSoon');
  const script = () => ({ content: [text(words(100))], delayMs: 40 });
  await s.settle(await s.start(script));
  expect(soon.mock.calls.length).toBeLessThanOrEqual(2);
  await runFollowed(script);
  expect(soon.mock.calls.length).toBeGreaterThan(10);
});

test('somebody who joins in the middle of a long reply gets it from its start, and a cancel is asked for', async () => {
  const whole = words(2000);
  const run = await s.start(() => ({ content: [text(whole)], fault: 'stall' }));
  await until(
    async () => (await s.temporal.workflow.getHandle(run.id).describe()).raw.pendingActivities[0]?.heartbeatDetails,
  );
  let shown = '';
  for await (const event of run.events()) if (event.type === 'text' && (shown += event.text) === whole) break;
  const expectCancel = jest.spyOn(Heartbeats.prototype, 'expectCancel');
  expect([shown, await run.cancel(), expectCancel.mock.calls.length]).toEqual([whole, 'cancelled', 1]);
});

test('later tasks say that the run is followed, for a worker that does not have its workflow', async () => {
  const run = await runFollowed(sequence([toolCall('look', { tag: 'x' })]));
  const { events } = await s.temporal.workflow.getHandle(run.id).fetchHistory();
  const last = events.findLast((event) => event.activityTaskScheduledEventAttributes);
  const task = JSON.parse(Buffer.from(last.activityTaskScheduledEventAttributes.input.payloads[0].data));
  expect(task).toMatchObject({ step: 2, followed: true });
  expect(events.filter((event) => event.workflowExecutionSignaledEventAttributes)).toEqual([]);
});

test('the events of a run that failed before its first reply, and went on, begin with its prompt', async () => {
  const replies = [apiError(400, 'invalid_request_error', 'No'), [text('done')]];
  const run = await s.start(() => replies.shift());
  expect((await run.wait()).status).toBe('failed');
  await run.send('Try again.');
  await run.wait();
  const messages = [];
  for await (const event of run.events()) if (event.type === 'message') messages.push(event.text);
  expect(messages).toEqual([expect.any(String), 'Try again.']);
});

test('a run says when it waits for the rate limit, and sends nothing meanwhile', async () => {
  const limit = { limit: '1', remaining: '0', reset: new Date(Date.now() + 60_000).toISOString() };
  const headers = Object.entries(limit).map(([name, value]) => [`anthropic-ratelimit-requests-${name}`, value]);
  const refusal = apiError(429, 'rate_limit_error', 'Slow down', {
    headers: { ...Object.fromEntries(headers), 'retry-after-ms': '1' },
  });
  const run = await s.start(() => refusal, { agent: 'limited' });
  await until(async () => (await run.holdups()).some(({ type }) => type === 'rateLimit'));
  expect([s.model.requests.length, await run.cancel()]).toEqual([1, 'cancelled']);
});
