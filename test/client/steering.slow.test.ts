import { Readable } from 'node:stream';
import { defineAgent } from '../../src/index.js';
import { sequence, text, textOf, thinking, toolCall } from '../../src/testing/index.js';
import { sleep } from '../../src/tools/index.js';
import { startStack, until } from '../support/stack.js';
import { DOLLAR, puppet, triesOf } from '../support/tools.js';

const notified = [];
const released = new Set();
const quick = puppet('linger', { idempotent: true });
/** Its body ends only once the test has released its tag. */
const linger = {
  ...quick,
  async run(input, context) {
    const result = await quick.run(input, context);
    await until(() => released.has(input.tag) || context.signal.aborted);
    return result;
  },
};
const tools = [
  puppet('look', { idempotent: true }),
  linger,
  puppet('charge'),
  puppet('wire', { onInterrupt: 'ask', timeout: '300ms' }),
  puppet('refund', { needsApproval: true }),
  puppet('doubt', { needsApproval: () => JSON.parse('{') }),
  sleep(),
];
const agents = [defineAgent({ name: 'main', tools, onApproval: (request) => notified.push(request) })];

let s;
beforeAll(async () => (s = await startStack(agents)));
afterAll(() => s.close());

async function eventsOf(run) {
  const events = [];
  for await (const event of run.events()) events.push(event);
  return events;
}

describe('approvals', () => {
  test('a decision answers one request, needs no worker, and is on record', async () => {
    const refund = (tag) => [toolCall('refund', { tag }, 'same')];
    const run = await s.start(sequence(refund('first'), refund('second')));
    expect((await s.settle(run, 'waiting')).approvals).toEqual([
      { callId: 'same', tool: 'refund', input: { tag: 'first' }, reason: 'rule', since: expect.any(String) },
    ]);
    await until(async () => (await s.client.approvals()).some(({ runId }) => runId === run.id));
    await until(() => notified.length);
    expect(notified).toEqual([{ runId: run.id, callId: 'same', tool: 'refund', input: { tag: 'first' } }]);

    await s.stopWorkers();
    await expect(run.approve('other')).rejects.toThrow(/no open request other/);
    await run.approve('same', { by: 'night shift' });
    await expect(run.reject('same')).rejects.toThrow(/already decided/);
    await s.addWorker();
    expect((await s.settle(run, 'waiting')).approvals[0].callId).toBe('same#2');
    await run.reject('same#2', 'too much');
    const { steps } = await s.settle(run);
    expect([triesOf('first').length, triesOf('second').length, s.results()[1]]).toEqual([
      1,
      0,
      expect.stringMatching(/rejected.*too much/),
    ]);
    expect(steps[0].calls[0].decisions).toEqual([
      { callId: 'same', approved: true, by: 'night shift', at: expect.any(String) },
    ]);
  });

  test('of decisions made at the same moment, one counts and the others are refused', async () => {
    const run = await s.start(sequence([toolCall('refund', { tag: 'raced' }, 'id')]));
    await s.settle(run, 'waiting');
    const other = () => s.client.get(run.id);
    const [approval, ...rest] = await Promise.allSettled([
      other().approve('id'),
      other().reject('id'),
      other().reject('id'),
    ]);
    await s.settle(run);
    expect([approval, ...rest].filter(({ status }) => status === 'fulfilled')).toHaveLength(1);
    expect(triesOf('raced')).toHaveLength(approval.status === 'fulfilled' ? 1 : 0);
  });

  test('a rule that throws asks, and a request outlasts cancel and resume', async () => {
    const run = await s.start(sequence([toolCall('doubt', { tag: 'doubt' }, 'id')]));
    await s.settle(run, 'waiting');
    await run.cancel();
    expect((await s.settle(run, 'cancelled')).approvals).toEqual([]);
    await expect(run.approve('id')).rejects.toThrow(/resume/);
    await run.resume();
    await s.settle(run, 'waiting');
    await run.approve('id');
    await s.settle(run);
    expect(s.results()).toEqual(['doubt ok']);
  });

  test("with onInterrupt 'ask', each further try needs a person", async () => {
    const run = await s.start(sequence([toolCall('wire', { tag: 'wire', ms: 60_000 }, 'id')]));
    expect((await s.settle(run, 'waiting')).approvals[0].reason).toBe('interrupted');
    await run.approve('id');
    await s.settle(run, 'waiting');
    await run.reject('id#2');
    expect((await s.settle(run)).steps[0].calls[0]).toMatchObject({
      interrupted: true,
      result: expect.stringMatching(/unknown/),
    });
    expect(triesOf('wire')).toHaveLength(2);
  });

  test("a rejected second try keeps its key for the model's repeat, but not for its twin in the same reply", async () => {
    const wire = (id) => toolCall('wire', { tag: 'twin', ms: 60_000 }, id);
    const run = await s.start(sequence([wire('a'), wire('b')], [wire('c')]));
    for (const id of ['a', 'b', 'c']) await s.settle(run, 'waiting').then(() => run.reject(id));
    await s.settle(run);
    const [a, b, c] = triesOf('twin').map(({ idempotencyKey }) => idempotencyKey);
    expect([a === b, a === c]).toEqual([false, true]);
  });
});

describe('messages', () => {
  test('one that cannot fit the context window is refused, and the run stays usable', async () => {
    const run = await s.start(sequence());
    await s.settle(run);
    await expect(run.send('x'.repeat(5e6))).rejects.toThrow(/cannot fit/);
    await run.send('Shorter.');
    expect((await s.settle(run)).steps).toHaveLength(2);
  });

  test('none is lost or doubled, whatever ending it races with', async () => {
    const run = await s.start(() => [text('Heard.')]);
    const sent = Array.from({ length: 24 }, (_, n) => `message ${n}`);
    for (let from = 0; from < sent.length; from += 4) {
      await Promise.all(sent.slice(from, from + 4).map((message) => s.client.get(run.id).send(message)));
      if (from % 8 === 0) await run.wait();
    }
    const { steps } = await s.settle(run);
    expect(steps.flatMap((step) => step.messages).toSorted()).toEqual(['go', ...sent].toSorted());
    const heard = s.model.requests
      .at(-1)
      .messages.flatMap(({ role, content }) => (role === 'user' ? content.map((block) => block.text) : []));
    expect(heard.toSorted()).toEqual(['go', ...sent].toSorted());
  });

  test('one that a terminated run never saw is delivered on resume', async () => {
    const run = await s.start(sequence([text('One.')]), { chat: true });
    await s.settle(run, 'waiting');
    await s.stopWorkers();
    await run.send('x'.repeat(300_000));
    await s.temporal.workflow.getHandle(run.id).terminate();
    await s.addWorker();
    await run.resume();
    expect((await s.settle(run, 'waiting')).text).toBe('done');
    expect(textOf(s.model.requests[1].messages.at(-1).content)).toHaveLength(300_000);
  });
});

describe('cancel', () => {
  test('reaches the tool; on resume a side effect is interrupted and an idempotent call runs again', async () => {
    const run = await s.start(
      sequence([toolCall('charge', { tag: 'stop', ms: 60_000 })], [toolCall('linger', { tag: 'redo' })]),
    );
    for (const tag of ['stop', 'redo']) {
      const { signal } = await until(() => triesOf(tag)[0]);
      await run.cancel();
      expect(signal.aborted).toBe(true);
      released.add(tag);
      await run.resume();
    }
    const { steps } = await s.settle(run);
    expect(steps.flatMap(({ calls }) => calls)).toMatchObject([{ interrupted: true }, { result: 'redo ok' }]);
    expect([triesOf('stop').length, triesOf('redo').length]).toEqual([1, 2]);
  });

  test('closes the request to the model', async () => {
    const run = await s.start(sequence({ content: [text('Never ends')], fault: 'stall' }));
    await until(() => s.model.openStreams === 1);
    await run.cancel();
    await until(() => s.model.openStreams === 0);
    expect((await run.report()).status).toBe('cancelled');
  });

  test("Terminate aborts the tool's signal too", async () => {
    const run = await s.start(sequence([toolCall('charge', { tag: 'ended', ms: 60_000 })]));
    const { signal } = await until(() => triesOf('ended')[0]);
    await s.temporal.workflow.getHandle(run.id).terminate();
    expect(await until(() => signal.aborted)).toBe(true);
  });
});

describe('events', () => {
  const words = Array.from({ length: 60 }, (_, n) => `word${n} `).join('');
  const textAfterDiscards = (events) =>
    events.reduce(
      (shown, event) => (event.type === 'discard' ? '' : shown + (event.type === 'text' ? event.text : '')),
      '',
    );

  test('text comes in pieces, each once, and a reply that is written again is marked', async () => {
    const run = await s.start(
      sequence(
        { content: [text(`broken ${words}`)], delayMs: 150, fault: 'reset' },
        { content: [thinking('Hm.'), text(words)], delayMs: 40 },
      ),
    );
    const events = await eventsOf(run);
    expect(textAfterDiscards(events)).toBe(words);
    expect(events.filter(({ type }) => type === 'text').length).toBeGreaterThan(2);
    expect(events.map(({ type }) => type)).toEqual(expect.arrayContaining(['discard', 'thinking', 'step', 'end']));
    expect(textAfterDiscards(await eventsOf(run))).toBe(words);
  });

  test('calls, progress and results are told, from the step that the follower asks for', async () => {
    const run = await s.start(
      sequence([toolCall('look', { tag: 'early' })], [toolCall('linger', { tag: 'late', ms: 1 }, 'id')]),
    );
    const events = [];
    for await (const event of run.events({ fromStep: 2 })) {
      events.push(event);
      if (event.type === 'progress') released.add('late');
    }
    expect(events.filter(({ callId }) => callId)).toMatchObject([
      { type: 'call', step: 2, input: { tag: 'late' } },
      { type: 'progress', text: 'late is busy' },
      { type: 'result', name: 'linger', result: 'late ok' },
    ]);
  });
});

test('a sleep is a timer that keeps its end through cancel and resume', async () => {
  const run = await s.start(sequence([toolCall('sleep', { seconds: 3 })]));
  // The event stays in the log, whereas a holdup is gone when the sleep ends.
  const before = await Readable.from(run.events()).find(({ type }) => type === 'sleep');
  await run.cancel();
  await run.resume();
  const { steps } = await s.settle(run);
  expect(Date.parse(/\d{4}\S+Z/.exec(steps[0].calls[0].result)[0])).toBeGreaterThanOrEqual(Date.parse(before.until));
});

test('budgets stop a loop before the next request, and resume can raise them', async () => {
  const spin = () => ({ content: [toolCall('look', { tag: 'spin' })], usage: DOLLAR });
  const run = await s.start(spin, { budget: { usd: 1.5, steps: 3 } });
  expect(await s.settle(run, 'failed')).toMatchObject({
    usage: { usd: 2 },
    error: { message: expect.stringMatching(/--max-usd/) },
  });
  await run.resume({ budget: { usd: 100 } });
  expect(await s.settle(run, 'failed')).toMatchObject({
    usage: { usd: 3 },
    error: { message: expect.stringMatching(/--max-steps/) },
  });
});
