import { z } from 'zod';
import { runCall } from '../../src/calls/call.js';
import { shorten } from '../../src/calls/result.js';
import { content, defineAgent, defineTool, RetryableError, ToolError } from '../../src/index.js';
import { plainAttempt } from '../support/attempt.js';

const PNG = 'iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==';
const throwing = (error) => () => Promise.reject(error);

/** Takes one call through the pipeline. `order` has the fence and the body as they came. */
async function call(run, { tool = {}, task = {}, attempt = {} } = {}) {
  const [order, keys] = [[], []];
  const body = (input, context) => (order.push('body'), keys.push(context.idempotencyKey), run(input));
  const pay = defineTool({ name: 'pay', description: 'Pays.', inputSchema: z.looseObject({}), run: body, ...tool });
  const outcome = await runCall(
    { id: 'c', name: 'pay', input: {}, step: 1, index: 0, room: 1e5, runKey: 'k', idempotent: pay.idempotent, ...task },
    [defineAgent({ name: 'shop', tools: [pay] })],
    plainAttempt({ fence: async () => order.push('fence'), isProven: () => true, ...attempt }),
  );
  return { outcome, order, key: keys[0] };
}

describe('the idempotency key', () => {
  const lastTry = { tries: { started: 2, failed: 2 } };
  test.each([
    ['a plain throw', new TypeError('fetch failed'), {}, {}, true],
    ['the last throw of an idempotent tool', new Error('lost'), { idempotent: true }, lastTry, true],
    ['a ToolError after tries that threw', new ToolError('No.'), { idempotent: true }, lastTry, true],
    ['a ToolError', new ToolError('No.'), {}, {}, false],
    ['the last RetryableError', new RetryableError('Busy.'), {}, lastTry, false],
  ])('after %s', async (_name, error, tool, task, isHeld) => {
    const { outcome, key } = await call(throwing(error), { tool, task });
    expect([outcome.isError, outcome.interrupted, outcome.repeat?.key]).toEqual([
      true,
      undefined,
      isHeld ? key : undefined,
    ]);
  });

  test('is kept when a message stops the next try', async () => {
    const { outcome, order } = await call(() => 'paid', {
      tool: { idempotent: true },
      task: { withheld: 'of a message' },
    });
    const { key } = await call(() => 'paid');
    expect([order, outcome.repeat.key, outcome.content]).toEqual([[], key, expect.stringContaining('of a message')]);
  });

  test('goes to the repeat, whose success releases it', async () => {
    const first = await call(throwing(new Error('lost')));
    const { fingerprint, key } = first.outcome.repeat;
    const repeat = await call(() => 'paid', { task: { step: 2, repeatKeys: { [fingerprint]: { key, step: 1 } } } });
    expect([repeat.key, repeat.outcome.repeat]).toEqual([first.key, { fingerprint }]);
  });
});

test("a throw gives the model its cause, and the tool's author its type and stack", async () => {
  const { outcome } = await call(throwing(new TypeError('fetch failed', { cause: new RangeError('socket closed') })));
  expect(outcome.content).toBe('Error: fetch failed (socket closed)');
  expect(outcome.thrown).toEqual({
    type: 'TypeError',
    stack: expect.stringMatching(/call\.test\.ts[^]*Caused by: RangeError/),
  });
});

test('a retry is an entry of the log, with a pause that grows', async () => {
  const task = { tries: { started: 1, failed: 1 } };
  const { outcome } = await call(throwing(new RetryableError('Busy.')), {
    tool: { retry: { initialInterval: '1h' } },
    task,
  });
  expect(outcome).toMatchObject({ type: 'postponed', reason: 'Busy.', tries: { started: 2, failed: 2 } });
  expect(outcome.until).toBeGreaterThan(Date.now() + 3_000_000);
});

describe('after an earlier try', () => {
  const marked = (until, starts = 1) => ({ checkpoint: { running: { worker: 'gone', until }, starts } });
  const idempotent = { idempotent: true };

  test('a body that is not idempotent does not begin again', async () => {
    const { outcome, order } = await call(() => 'paid', { attempt: marked(Infinity) });
    expect([outcome.interrupted, order]).toEqual([true, []]);
  });

  test('an idempotent one does, behind the fence, up to ten crashes', async () => {
    const again = await call(() => 'seen', { tool: idempotent, attempt: marked(Infinity, 10) });
    const given = await call(() => 'seen', { tool: idempotent, attempt: marked(Infinity, 11) });
    expect([again.order, again.outcome.attempts]).toEqual([['fence', 'body'], 11]);
    expect([given.order, given.outcome.content]).toEqual([[], expect.stringMatching(/died 11 times/)]);
  });

  test('one that outlived its timeout uses up its attempts', async () => {
    const { outcome, order } = await call(() => 'seen', { tool: idempotent, attempt: marked(1, 3) });
    expect([outcome.content, order]).toEqual([expect.stringMatching(/timeout/), []]);
  });
});

test('an approval without its proof asks again, whatever the heartbeat details claim', async () => {
  const attempt = { isProven: () => false, checkpoint: { starts: 1 } };
  const tool = { needsApproval: true };
  for (const task of [{}, { approval: { reason: 'rule' } }]) {
    expect(await call(() => 'paid', { tool, task, attempt })).toMatchObject({ outcome: { type: 'gated' }, order: [] });
  }
});

test("an image's bytes decide its type", async () => {
  const image = (data) => ({ type: 'image', source: { type: 'base64', media_type: 'image/jpeg', data } });
  const bitmap = Buffer.from(`BM${'\0'.repeat(12)}(\0\0\0${'\0'.repeat(40)}`).toString('base64');
  const { outcome } = await call(() => content([image(PNG), image(bitmap)]));
  expect(outcome.content).toMatchObject([
    { source: { media_type: 'image/png' } },
    { text: expect.stringMatching(/bmp/) },
  ]);
});

test('a cut splits no character', () => {
  for (const bytes of [101, 103, 105, 107])
    expect(shorten('😀'.repeat(100), bytes, '')).toMatch(/^😀+\n\n\[.*\]\n\n😀+$/u);
});

test('a person who is asked again about a call that was cut off is told so', async () => {
  const { outcome } = await call(() => 'paid', {
    tool: { idempotent: true, needsApproval: true },
    task: { cutOff: true },
  });
  expect(outcome).toMatchObject({ type: 'gated', reason: 'interrupted', repeat: { tool: 'pay' } });
});

test.each([
  [1, 'paid'],
  [2, expect.stringContaining('did not end within its timeout')],
])('after %i crashes that outlast the timeout, an idempotent call with one try gives %s', async (starts, content) => {
  const checkpoint = { running: { worker: 'gone', until: 1 }, starts };
  const tool = { idempotent: true, retry: { maximumAttempts: 1 } };
  expect((await call(() => 'paid', { tool, attempt: { checkpoint } })).outcome.content).toEqual(content);
});
