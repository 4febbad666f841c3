import { z } from 'zod';
import { listExecutions } from '../../src/history/search.js';
import { defineAgent, subagent } from '../../src/index.js';
import { sequence, text, toolCall } from '../../src/testing/index.js';
import { startStack, until } from '../support/stack.js';

/** `wait()` gives a hook no longer than this. */
const GRACE_MS = 3000;

let heard, hook, s;
const onEnd = async (end, { context }) => {
  await hook?.(end);
  heard.push({ ...end, second: context });
};
const helper = defineAgent({ name: 'helper', onEnd });
const context = z.object({ user: z.string().default('ada') });
const lead = defineAgent({ name: 'lead', context, tools: [subagent(helper)], onEnd });
const done = () => [text('done')];
const refuse = () => ({ content: [], stop_reason: 'refusal' });

beforeAll(async () => (s = await startStack([lead, defineAgent({ name: 'plain' })])));
beforeEach(() => void ([heard, hook] = [[], undefined]));
afterAll(() => s.close());

const untilHeard = (count) => until(() => heard.length >= count);

async function listBelow(id) {
  const found = [];
  for await (const info of listExecutions(s.temporal, `WorkflowId STARTS_WITH '${id}/'`)) found.push(info);
  return found;
}

test('the top run tells of its end once it has closed, and before wait() returns', async () => {
  hook = async (end) => (end.read = (await s.client.get(end.runId).report()).status);
  const { id, usage } = await s.run(sequence([toolCall('helper', { prompt: 'help' })], done(), done()));
  const [wasHeard, returnedAt] = [heard.length > 0, Date.now()];
  const { closeTime } = await s.temporal.workflow.getHandle(id).describe();
  expect(wasHeard || returnedAt >= closeTime.getTime() + GRACE_MS - 1).toBe(true);
  // The search must know the run, its sub-agent and the hook.
  await until(async () => (await s.temporal.workflow.count("ExecutionStatus = 'Completed'")).count >= 3);
  const user = { user: 'ada' };
  const end = { runId: id, kind: 'run', status: 'completed', text: 'done', usd: usage.usd, context: user };
  expect(heard).toEqual([{ ...end, second: user, read: 'completed' }]);
  expect((await s.client.list()).map((run) => run.id)).toEqual([id]);
});

test('a failure, the end after a resume, a cancel and a run that cannot begin are all told', async () => {
  const run = s.client.get((await s.run(refuse, { status: 'failed' })).id);
  await untilHeard(1);
  s.model.play(done);
  await run.resume();
  await untilHeard(2);
  const chat = await s.start(done, { chat: true });
  await chat.wait();
  await chat.cancel();
  await untilHeard(3);
  await s.run(done, { context: { user: 7 }, status: 'failed' });
  await untilHeard(4);
  expect(heard.map(({ status, error }) => error?.type ?? status)).toEqual([
    'Refusal',
    'completed',
    'cancelled',
    'InvalidInput',
  ]);
});

test('a batch tells of itself alone, and the hook can read its results', async () => {
  hook = async (end) => {
    end.read = [];
    for await (const { report } of s.client.getBatch(end.runId).reports()) end.read.push(report.status);
  };
  s.model.play(done);
  const batch = await s.client.startBatch('lead', ['a', 'b']);
  await batch.wait();
  await untilHeard(1);
  const end = { runId: batch.id, kind: 'batch', status: 'completed', counts: { completed: 2 } };
  expect(heard).toMatchObject([{ ...end, context: { user: 'ada' }, read: ['completed', 'completed'] }]);
});

test('a hook that throws is tried again, also by another worker', async () => {
  let tries = 0;
  hook = () => (++tries === 1 ? Promise.reject(new Error('down')) : undefined);
  const run = await s.start(done);
  await until(() => tries > 0);
  await s.deploy();
  await untilHeard(1);
  expect([tries, (await run.report()).status]).toEqual([2, 'completed']);
});

test('a hook that keeps failing leaves the result alone, and is deleted with its run', async () => {
  hook = () => Promise.reject(new Error('down'));
  const { id } = await s.run(done);
  await until(async () => (await listBelow(id)).length);
  expect(await listBelow(id)).toHaveLength(1);
  expect((await s.client.get(id).delete()).deleted).toEqual([id]);
  await until(async () => (await listBelow(id)).length === 0);
});

test('a message that comes as the run ends is answered', async () => {
  const run = await s.start(done);
  for (const word of ['one', 'two', 'three']) await run.send(word);
  const { steps } = await s.settle(run);
  expect(steps.flatMap(({ messages = [] }) => messages)).toEqual(['go', 'one', 'two', 'three']);
});

test('a dry fork is not told', async () => {
  const { id } = await s.run(done);
  await until(() => heard.some(({ runId }) => runId === id));
  const fork = await s.settle(await s.client.get(id).fork({ dry: true }));
  // The hook of an earlier test's run may come late.
  expect(heard.map(({ runId }) => runId).filter((each) => [id, fork.id].includes(each))).toEqual([id]);
});

test('an agent without the hook starts nothing for it', async () => {
  const { id } = await s.run(done, { agent: 'plain' });
  const { events } = await s.temporal.workflow.getHandle(id).fetchHistory();
  expect(events.filter((event) => event.startChildWorkflowExecutionInitiatedEventAttributes)).toEqual([]);
});
