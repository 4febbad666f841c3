import { Readable } from 'node:stream';
import { z } from 'zod';
import { defineAgent, defineTool, subagent } from '../../src/index.js';
import { apiError, replayAgent, sequence, text, textOf, toolCall } from '../../src/testing/index.js';
import { askUser, sleep } from '../../src/tools/index.js';
import { startStack } from '../support/stack.js';
import { puppet, triesOf } from '../support/tools.js';

let tickets = 0;
const hooks = [];
const tools = [
  puppet('look', { idempotent: true }),
  puppet('charge'),
  puppet('pay', { idempotent: 'byKey' }),
  puppet('refund', { needsApproval: true }),
  puppet('peek', { idempotent: true, needsApproval: () => Promise.reject(new Error('no rule')) }),
  defineTool({ name: 'draw', description: 'Draws.', inputSchema: z.looseObject({}), run: () => `no. ${++tickets}` }),
  askUser(),
  sleep(),
];
const hook = (request) => hooks.push(request);
const clerk = defineAgent({ name: 'clerk', system: 'clerk', tools });
const lead = defineAgent({ name: 'lead', tools: [...tools, subagent(clerk)], onApproval: hook, onAwaiting: hook });

let s;
beforeAll(async () => (s = await startStack([lead])));
afterAll(() => s.close());

const HELD = expect.stringMatching(/held.*dry run/);
const callsIn = ({ steps }) => steps.flatMap(({ calls }) => calls);
const done = [text('done')];
const charge = (tag, more) => [toolCall('charge', { tag, ...more })];

async function record(...replies) {
  const run = await s.start(sequence(...replies));
  await s.settle(run);
  return run;
}

async function fork(run, options, ...replies) {
  s.model.play(sequence(...replies));
  const forked = await run.fork(options);
  return { forked, calls: callsIn(await s.settle(forked)) };
}

test('only calls without a side effect run, nobody is asked, and a sleep is skipped', async () => {
  const run = await record(done);
  const { forked, calls } = await fork(run, { dry: true }, [
    ...['charge', 'refund', 'peek', 'look'].map((name) => toolCall(name, { tag: `new ${name}` })),
    toolCall('ask_user', { question: 'Well?' }),
    toolCall('sleep', { seconds: 86_400 }),
  ]);
  expect(s.results()).toEqual([HELD, HELD, HELD, 'new look ok', HELD, expect.stringMatching(/skipped/)]);
  expect(calls.map(({ held }) => held)).toEqual([true, true, true, undefined, true, undefined]);
  expect([hooks, ...['charge', 'refund', 'peek'].map((name) => triesOf(`new ${name}`))].flat()).toEqual([]);
  const events = [];
  for await (const event of forked.events()) if (event.held) events.push(event.name);
  expect(events).toEqual(['charge', 'refund', 'peek', 'ask_user']);
  await expect(run.fork({ dry: true, live: true })).rejects.toThrow(/either dry or live/);
});

test("the n-th same call gets the origin's n-th result, in a sub-agent or not, from any step", async () => {
  const draw = () => [toolCall('draw', { a: 1, b: 2 })];
  const redraw = () => [toolCall('draw', { b: 2, a: 1 })];
  const ask = () => [toolCall('clerk', { prompt: 'draw' })];
  const run = await record(draw(), ask(), draw(), done, draw());
  const { calls } = await fork(run, { dry: true }, ask(), redraw(), done, [...redraw(), ...redraw()], redraw());
  const inner = callsIn(await s.client.get(calls[0].subagent).report());
  expect([...inner, ...calls.slice(1)].map(({ result }) => result)).toEqual(['no. 1', 'no. 2', 'no. 3', HELD]);
  expect((await fork(run, { dry: true, step: 2 }, redraw())).calls.at(-1)).toMatchObject({
    result: 'no. 3',
    replayed: true,
  });
  expect(tickets).toBe(3);
});

test("an edited approval matches by the model's input, and an open one asks nobody", async () => {
  const refund = (tag) => [toolCall('refund', { tag })];
  const run = await s.start(sequence(refund('asked'), refund('open')));
  await run.approve((await run.wait()).approvals[0].callId, { input: { tag: 'edited' } });
  await s.settle(run, 'waiting');
  await fork(run, { dry: true }, refund('asked'));
  expect(s.results()).toEqual([expect.stringMatching(/changed this call's input.*\nedited ok$/)]);
  expect((await fork(run, { dry: true, step: 2 })).calls[1].held).toBe(true);
  expect(triesOf('edited')).toHaveLength(1);
  await run.cancel();
});

test('a fork owns the large results that it took, and stays dry through resume, send and the loss of its origin', async () => {
  const large = () => charge('large', { size: 600_000 });
  const run = await record(large(), charge('later'));
  s.model.play(sequence(large(), apiError(401, 'authentication_error', 'no')));
  const forked = await run.fork({ dry: true });
  const [{ id }] = callsIn(await s.settle(forked, 'failed'));
  await run.delete();
  expect(await forked.result(id)).toHaveLength(600_000);

  s.model.play(sequence(charge('later'), done, charge('sent')));
  await forked.resume();
  await s.settle(forked);
  await forked.send('Again.');
  expect(callsIn(await s.settle(forked)).map(({ held }) => held)).toEqual([undefined, true, true]);
  expect(['large', 'later', 'sent'].map((tag) => triesOf(tag).length)).toEqual([1, 1, 0]);
});

test('a fork of a dry fork holds the same calls or, if it is not dry, says that they never happened', async () => {
  const { forked } = await fork(await record(done), { dry: true }, charge('trial'));
  expect((await fork(forked, { dry: true }, charge('trial'))).calls[0].held).toBe(true);

  s.model.play(sequence(charge('trial')));
  const real = await forked.fork({ step: 2 });
  expect((await s.settle(real, 'waiting')).approvals[0].reason).toBe('fork');
  expect(textOf(s.model.requests.at(-1).messages.at(-1).content)).toMatch(/held.*never happened/);
  await real.cancel();
});

test('a tool that is idempotent by its key is tried again, but runs in no fork unasked', async () => {
  const pay = [toolCall('pay', { tag: 'keyed', throws: 'plain', succeedsAt: 2 })];
  const run = await record(pay, done);
  expect((await fork(run, { dry: true }, pay, done)).calls).toMatchObject([{ replayed: true }]);
  s.model.play(sequence(pay, done));
  expect((await (await run.fork()).wait()).approvals).toMatchObject([{ reason: 'fork' }]);
  const [first, ...others] = triesOf('keyed').map(({ idempotencyKey }) => idempotencyKey);
  expect(others).toEqual([first]);
});

test('its recording replays with no difference, and gives no call that stood in to a live tool', async () => {
  const calls = [toolCall('charge', { tag: 'never' }), toolCall('refund', { tag: 'never' })];
  const { forked } = await fork(await record(done), { dry: true }, calls, done);
  const replay = (options) => replayAgent(lead, Readable.from(forked.export()), { dataConverter: {}, ...options });
  await replay();
  await expect(replay({ live: ['charge'] })).rejects.toThrow(/no result from the body of charge/);
  expect(triesOf('never')).toEqual([]);
});
