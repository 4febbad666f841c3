// What a cancel, a terminate or a missing worker leaves behind, and what follows from it.
import { readdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { defineAgent, subagent } from '../../src/index.js';
import { apiError, sequence, text, textOf, toolCall, toolResults } from '../../src/testing/index.js';
import { startStack, until } from '../support/stack.js';
import { puppet, triesOf } from '../support/tools.js';

const asked = [];
/** The tags of the calls that their test has stopped. Until then, they are held just short of their body. */
const stopped = new Set();
async function holdRule({ tag }) {
  asked.push(tag);
  await until(() => stopped.has(tag));
  return false;
}
const patient = puppet('patient', { retry: { initialInterval: '2s' }, needsApproval: true });
async function holdRetry(input) {
  await until(() => triesOf(input.tag).length === 0 || stopped.has(input.tag));
  return patient.parse(input);
}
const tools = [
  puppet('charge'),
  puppet('refund', { needsApproval: true }),
  { ...patient, parse: holdRetry },
  puppet('checked', { needsApproval: holdRule }),
];
const helper = defineAgent({ name: 'helper', system: 'helper', tools });
const agent = defineAgent({ name: 'main', tools: [...tools, subagent(helper)] });

let s;
beforeAll(async () => (s = await startStack([agent])));
afterAll(() => s.close());

const pendingIn = async (run) => (await s.temporal.workflow.getHandle(run.id).describe()).raw.pendingActivities;
const hasHeartbeat = async (run) =>
  (await pendingIn(run)).some(({ heartbeatDetails }) => heartbeatDetails?.payloads.length);
const STOPS = [
  ['cancel', (run) => run.cancel()],
  ['Terminate', (run) => s.temporal.workflow.getHandle(run.id).terminate()],
];

test.each(STOPS)('a request that %s cut off counts in the spend, also after a resume', async (_name, stop) => {
  const run = await s.start(sequence({ content: [text('Never')], fault: 'stall', usage: { input_tokens: 150_000 } }));
  for await (const event of run.events()) if (event.type === 'text') break;
  await stop(run);
  expect((await s.settle(run, 'cancelled')).usage.inputTokens).toBe(150_000);
  await run.resume();
  expect((await s.settle(run)).usage.usd).toBeGreaterThan(0.3);
});

test.each(STOPS)('a call that %s stopped before its body began runs after a resume', async (tag, stop) => {
  const run = await s.start(sequence([toolCall('checked', { tag })]));
  await until(async () => asked.includes(tag) && (await hasHeartbeat(run)));
  await stop(run);
  stopped.add(tag);
  await run.resume();
  await s.settle(run);
  expect([s.results(), triesOf(tag).length]).toEqual([[`${tag} ok`], 1]);
});

test('a call that waits for its next try is not interrupted by a cancel, and keeps its approval', async () => {
  const run = await s.start(sequence([toolCall('patient', { tag: 'busy', throws: 'retryable', succeedsAt: 2 }, 'c')]));
  await run.wait();
  await run.approve('c');
  for await (const event of run.events()) if (event.type === 'retry') break;
  await run.cancel();
  stopped.add('busy');
  await run.resume();
  expect((await s.settle(run)).steps[0].calls[0]).toMatchObject({ result: 'busy ok', attempts: 2 });
});

test('a message to a cancelled run is heard before any call goes on, in a sub-agent too', async () => {
  const own = [
    toolCall('helper', { prompt: 'pay' }),
    toolCall('charge', { tag: 'held' }),
    toolCall('refund', { tag: 'held' }),
  ];
  const inner = [toolCall('charge', { tag: 'begun', ms: 60_000 }), toolCall('charge', { tag: 'held' })];
  const run = await s.start(sequence(own, inner));
  await until(() => triesOf('begun').length);
  await run.cancel();
  await run.send('Charge nobody.');
  await s.settle(run);
  expect(triesOf('held')).toEqual([]);
  expect(s.results()).toEqual([/sub-agent was stopped/, /did not run/, /did not run/].map(expect.stringMatching));
  expect(textOf(s.model.requests.at(-1).messages.at(-1).content)).toBe('Charge nobody.');
});

test('a request for approval shows the messages that wait, and is no finished call in the UI', async () => {
  const run = await s.start(sequence([toolCall('refund', { tag: 'shown' })]));
  await run.wait();
  await run.send('Do not refund.');
  expect((await run.report()).approvals[0].messages).toEqual(['Do not refund.']);
  const { events } = await s.temporal.workflow.getHandle(run.id).fetchHistory();
  const failures = events.flatMap((event) => event.activityTaskFailedEventAttributes?.failure ?? []);
  expect(failures.map(({ applicationFailureInfo }) => applicationFailureInfo.type)).toEqual(['NeedsApproval']);
  expect(events.filter((event) => event.timerStartedEventAttributes)).toHaveLength(1);
  await run.cancel();
});

test("a sub-agent's failure shows while its sibling waits for a person", async () => {
  const replies = {
    go: [toolCall('helper', { prompt: 'a' }), toolCall('helper', { prompt: 'b' })],
    a: [toolCall('refund', { tag: 'a' })],
  };
  let isWaiting = false;
  const failLater = () => until(() => isWaiting && apiError(402, 'billing_error', 'No credit.'));
  const run = await s.start((request) => replies[textOf(request.messages[0].content)] ?? failLater());
  await s.settle(run, 'waiting');
  isWaiting = true;
  const { error } = await until(async () => (await run.holdups()).find((holdup) => holdup.error));
  expect(error).toEqual({ type: 'Billing', message: 'No credit.' });
  await run.cancel();
});

test('an activity that lost its heartbeat details does not run the body again', async () => {
  const run = await s.start(sequence([toolCall('charge', { tag: 'reset', ms: 60_000 })]));
  await until(() => triesOf('reset').length);
  const [{ activityId: id }] = await pendingIn(run);
  await s.stopWorkers();
  await s.temporal.workflowService.resetActivity({
    namespace: 'default',
    execution: { workflowId: run.id },
    id,
    resetHeartbeat: true,
  });
  await s.addWorker();
  expect([(await s.settle(run)).steps[0].calls[0].interrupted, triesOf('reset').length]).toEqual([true, 1]);
});

test('an open run waits for a worker that has its agent', async () => {
  const run = await s.start(sequence([toolCall('refund', { tag: 'ours' }, 'c')]));
  await run.wait();
  await s.deploy([defineAgent({ name: 'stranger' })]);
  await run.approve('c');
  await until(async () => (await run.holdups()).some(({ reason }) => /No worker has.*"main"/.test(reason)));
  await s.addWorker();
  expect((await s.settle(run)).steps[0].calls[0].result).toBe('ours ok');
  await s.deploy();
});

test("a run whose payload is lost hides no other's request, and can be cancelled", async () => {
  s.model.play((request) => (toolResults(request).length ? [text('done')] : [toolCall('refund', { tag: 'x' })]));
  const [healthy, hurt] = [await s.client.start('main', 'go'), await s.client.start('main', 'word '.repeat(40_000))];
  await Promise.all([healthy.wait(), hurt.wait()]);
  await until(async () => (await s.client.approvals()).length === 2);
  for (const name of readdirSync(s.settings.payloadDir)) rmSync(join(s.settings.payloadDir, name));
  await s.deploy();
  const unreadable = [];
  const approvals = await s.client.approvals({ onUnreadable: (id) => unreadable.push(id) });
  expect([approvals.map(({ runId }) => runId), unreadable]).toEqual([[healthy.id], [hurt.id]]);
  expect(await s.client.get(hurt.id).cancel()).toBe('cancelled');
});

test('an error that nobody foresaw ends the run after a few tries', async () => {
  const broken = { ...agent, name: 'broken' };
  await s.deploy([broken]);
  Object.defineProperty(broken, 'fallback', {
    get() {
      throw new TypeError('A bug.');
    },
  });
  expect((await s.run(sequence(), { agent: 'broken', status: 'failed' })).error).toEqual({
    type: 'Internal',
    message: 'A bug.',
  });
});
