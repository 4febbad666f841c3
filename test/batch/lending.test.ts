import { z } from 'zod';
import { defineAgent, defineTool, subagent } from '../../src/index.js';
import { apiError, text, textOf, toolCall } from '../../src/testing/index.js';
import { sleep } from '../../src/tools/index.js';
import { startStack, until } from '../support/stack.js';
import { puppet } from '../support/tools.js';

let finishWork;
const work = defineTool({
  name: 'work',
  description: 'Lasts until the test ends it.',
  inputSchema: z.object({}),
  idempotent: true,
  run: (_, { signal }) =>
    new Promise((resolve, reject) => {
      finishWork = () => resolve('worked');
      signal.addEventListener('abort', () => reject(signal.reason));
    }),
});
const tools = [work, puppet('refund', { needsApproval: true, parallel: true }), sleep()];
const clerk = defineAgent({ name: 'clerk', system: 'clerk', tools });
const manager = defineAgent({ name: 'manager', system: 'manager', tools: [...tools, subagent(clerk)] });
const main = defineAgent({ name: 'main', system: 'main', tools: [...tools, subagent(manager)] });

let s;
beforeAll(async () => (s = await startStack([main])));
afterAll(() => s.close());

const refund = () => toolCall('refund', { tag: 'r' }, 'call');
const refused = apiError(401, 'authentication_error', 'No');
const hasCounts = (batch, counts) =>
  until(async () => {
    const now = (await batch.progress()).counts;
    return Object.entries(counts).every(([status, count]) => now[status] === count);
  });

/** `first` has the first reply to each prompt. Any other is "done". */
function start(keys, first) {
  s.model.play(({ messages }) => (messages.length === 1 && first[textOf(messages[0].content)]) || [text('done')]);
  const items = keys.map((key) => ({ key, prompt: key }));
  return s.client.startBatch(main, items, { concurrency: 1 });
}

test('a sleeping run takes no slot when its batch is resumed', async () => {
  const first = { a: [toolCall('sleep', { seconds: 86_400 })], b: refused };
  const batch = await start(['a', 'b'], first);
  expect((await batch.wait()).status).toBe('failed');
  delete first.b;
  await batch.resume();
  await hasCounts(batch, { completed: 1, waiting: 1 });
});

test('nor when an approved run opens the batch again', async () => {
  const batch = await start(['a', 'b', 'c'], {
    a: [toolCall('sleep', { seconds: 86_400 })],
    b: [refund()],
    c: refused,
  });
  expect((await batch.wait()).status).toBe('failed');
  await s.client.get(`${batch.id}/b`).approve('call');
  await hasCounts(batch, { completed: 1, waiting: 1 });
});

test.each([
  ['a call', () => toolCall('work', {})],
  ['a sub-agent of its own', () => toolCall('clerk', { prompt: 'work' })],
])('a run keeps its slot while a sub-agent that asks a person has %s at work', async (_, beside) => {
  finishWork = undefined;
  const batch = await start(['a', 'b'], {
    a: [toolCall('manager', { prompt: 'manage' })],
    manage: [refund(), beside()],
    work: [toolCall('work', {})],
  });
  const run = s.client.get(`${batch.id}/a`);
  await until(async () => finishWork && (await run.report()).approvals.length > 0);
  expect((await batch.progress()).counts).toMatchObject({ running: 1, queued: 1 });
  finishWork();
  await hasCounts(batch, { completed: 1, waiting: 1 });
  await run.approve('call');
  await hasCounts(batch, { completed: 2 });
});

test("and after a resume, when it inherits the sub-agent's request", async () => {
  finishWork = undefined;
  const batch = await start(['a'], {
    a: [toolCall('refund', { tag: 'own' }, 'own'), toolCall('manager', { prompt: 'manage' })],
    manage: [refund(), toolCall('work', {})],
  });
  const run = s.client.get(`${batch.id}/a`);
  await until(async () => finishWork && (await run.report()).approvals.length === 2);
  await batch.cancel();
  finishWork = undefined;
  await batch.resume();
  await until(() => finishWork);
  expect((await batch.progress()).counts.running).toBe(1);
  finishWork();
  await hasCounts(batch, { waiting: 1 });
});
