import { setTimeout as sleep } from 'node:timers/promises';
import { MockActivityEnvironment } from '@temporalio/testing';
import { readRows } from '../../src/activities/batch/survey.js';
import { defineAgent, subagent } from '../../src/index.js';
import { apiError, text, textOf, toolCall, toolResults } from '../../src/testing/index.js';
import { startStack, until } from '../support/stack.js';
import { DOLLAR, puppet, triesOf } from '../support/tools.js';

const agent = defineAgent({
  name: 'main',
  tools: [puppet('look', { idempotent: true }), puppet('refund', { needsApproval: true })],
});

const boss = defineAgent({ name: 'boss', system: 'boss', tools: [subagent(agent)] });
const local = defineAgent({ name: 'local', model: 'llama' });

let s;
beforeAll(async () => (s = await startStack([agent, boss, local])));
afterAll(() => s.close());

const tickets = (count) => Array.from({ length: count }, (_, n) => `ticket ${n}`);
const promptOf = (request) => textOf(request.messages[0].content);
const close = (request) => [text(`closed ${promptOf(request)}`)];

async function reportsOf(batch) {
  const reports = [];
  for await (const { report } of batch.reports()) reports.push(report);
  return reports;
}

test('it keeps its concurrency, and neither a waiting run nor a failed one holds up another', async () => {
  let mostAtOnce = 0;
  s.model.play(async (request) => {
    // The first reply waits for a second request, however slowly the runs start.
    await until(() => (mostAtOnce = Math.max(mostAtOnce, s.model.openStreams)) >= 2);
    await sleep(50);
    mostAtOnce = Math.max(mostAtOnce, s.model.openStreams);
    const prompt = promptOf(request);
    if (prompt === 'ticket 2') return { content: [], stop_reason: 'refusal' };
    return /[01]$/.test(prompt) && toolResults(request).length === 0
      ? [toolCall('refund', { tag: prompt })]
      : close(request);
  });
  const batch = await s.client.startBatch(agent, tickets(8), { concurrency: 2 });
  expect(await batch.wait()).toMatchObject({ status: 'waiting', counts: { waiting: 2, failed: 1, completed: 5 } });
  const approvals = await until(async () => {
    const found = await s.client.approvals({ batch: batch.id });
    return found.length === 2 && found;
  });
  for (const { runId, callId } of approvals) await s.client.get(runId).approve(callId);
  await until(async () => (await batch.progress()).status === 'completed');
  expect([mostAtOnce, triesOf('ticket 0').length]).toEqual([2, 1]);

  s.model.play(close);
  await batch.resume();
  expect((await batch.wait()).counts.completed).toBe(8);
  expect([(await reportsOf(batch)).map((report) => report.text), s.model.requestCount]).toEqual([
    tickets(8).map((ticket) => `closed ${ticket}`),
    1,
  ]);
});

test('a second launch starts only the lines that are new, wherever they stand', async () => {
  s.model.play(close);
  await (await s.client.startBatch(agent, ['a', 'b', 'b'], { id: 'grown' })).wait();
  s.model.play(close);
  expect(
    (await (await s.client.startBatch(agent, ['c', 'b', 'a', 'b'], { id: 'grown' })).wait()).counts.completed,
  ).toBe(4);
  expect(s.model.requests.map(promptOf)).toEqual(['c']);
});

test('one budget covers all runs, overshot by at most a request for each that is at work', async () => {
  s.model.play((request) => ({
    content: toolResults(request).length < 2 ? [toolCall('look', { tag: 'x' })] : close(request),
    usage: DOLLAR,
  }));
  const batch = await s.client.startBatch(agent, tickets(6), { concurrency: 2, budget: { usd: 7 } });
  const stopped = await batch.wait();
  expect(stopped).toMatchObject({ status: 'failed', error: { type: 'BudgetExceeded' }, usd: s.model.requestCount });
  expect(stopped.usd).toBeGreaterThanOrEqual(7);
  expect(stopped.usd).toBeLessThan(7 + 2);
  await batch.resume({ budget: { usd: 100 } });
  expect(await batch.wait()).toMatchObject({ status: 'completed', usd: 18, counts: { completed: 6 } });
});

test('a survey finds the runs that have completed, and takes any other id for a new row', async () => {
  s.model.play((request) => ({ content: close(request), usage: DOLLAR }));
  const batch = await s.client.startBatch(agent, tickets(2));
  await batch.wait();
  const ids = [...(await reportsOf(batch)).map(({ id }) => ({ id, hasRun: true })), { id: "it's new" }];
  const client = s.client.temporal;
  const activity = new MockActivityEnvironment(undefined, { client });
  expect(await activity.run(readRows, { ids, pages: [], surveyOf: batch.id }, { client })).toMatchObject({
    completed: { count: 2, usd: 2 },
    queued: [{ id: "it's new" }],
  });
});

test('a bad key stops the batch, and resume finishes it', async () => {
  s.model.play(() => apiError(401, 'authentication_error', 'Bad key'));
  const batch = await s.client.startBatch(agent, tickets(10), { concurrency: 2 });
  expect(await batch.wait()).toMatchObject({
    status: 'failed',
    error: { type: 'Authentication' },
    counts: { queued: 8 },
  });
  s.model.play(close);
  await batch.resume();
  expect((await batch.wait()).counts.completed).toBe(10);
});

test('cancel reaches its runs', async () => {
  s.model.play(() => ({ content: [text('Never ends')], fault: 'stall' }));
  const batch = await s.client.startBatch(agent, tickets(4), { concurrency: 2 });
  await until(() => s.model.openStreams === 2);
  await batch.cancel();
  expect(await batch.progress()).toMatchObject({ status: 'cancelled', counts: { cancelled: 2, queued: 2 } });
  await until(() => s.model.openStreams === 0);
  s.model.play(close);
  await batch.resume();
  expect((await batch.wait()).counts.completed).toBe(4);
});

async function approveAll(batch, count) {
  const approvals = await until(async () => {
    const found = await s.client.approvals({ batch: batch.id });
    return found.length === count && found;
  });
  await Promise.all(approvals.map(({ runId, callId }) => s.client.get(runId).approve(callId)));
  return until(async () => {
    const progress = await batch.progress();
    return !['running', 'waiting'].includes(progress.status) && progress;
  });
}

test('calls that are approved together still take turns', async () => {
  s.model.play((request) =>
    request.messages.length === 1 ? [toolCall('refund', { tag: 'in turn', ms: 300 })] : close(request),
  );
  await approveAll(await s.client.startBatch(agent, tickets(3), { concurrency: 1 }), 3);
  expect(triesOf('in turn').map(({ overlaps }) => overlaps)).toEqual([[], [], []]);
});

test("sub-agents that waited for a person stay under the batch's budget", async () => {
  s.model.play((request) => {
    if (request.system) return [toolCall('main', { prompt: 'refund it' })];
    if (request.messages.length === 1) return [toolCall('refund', { tag: 'nested' })];
    return { content: [toolCall('look', { tag: 'x' })], usage: DOLLAR };
  });
  const batch = await s.client.startBatch(boss, tickets(4), { concurrency: 1, budget: { usd: 2 } });
  const { error, usd } = await approveAll(batch, 4);
  // The batch may stop before the last approval has reached its sub-agent.
  await until(() => triesOf('nested').length >= 4);
  expect([error.type, Math.floor(usd), triesOf('nested').length]).toEqual(['BudgetExceeded', 2, 4]);
});

test('resume goes on with what failed while another run still waits', async () => {
  s.model.play((request) =>
    promptOf(request) === 'waits' ? [toolCall('refund', { tag: 'never' })] : { content: [], stop_reason: 'refusal' },
  );
  const batch = await s.client.startBatch(agent, ['waits', 'fails']);
  expect((await batch.wait()).counts).toMatchObject({ waiting: 1, failed: 1 });
  s.model.play(close);
  await batch.resume({ budget: { usd: 40 } });
  expect(await batch.wait()).toMatchObject({ status: 'waiting', limit: 40, counts: { waiting: 1, completed: 1 } });
  await batch.cancel();
});

test('a limit in dollars is refused for a model without a price', async () => {
  const batch = await s.client.startBatch(local, tickets(2), { budget: { usd: 5 } });
  expect((await batch.wait()).error).toMatchObject({ type: 'InvalidAgent', message: expect.stringMatching(/price/) });
});

const refundFirst = (request) =>
  toolResults(request).length ? close(request) : [toolCall('refund', { tag: 'gated' })];
const idsIn = async (batch) => (await s.client.list({ batch, limit: 100 })).map(({ id }) => id);

test('a filter matches one batch exactly', async () => {
  s.model.play(close);
  const ids = ['refunds', 'Refunds', 'refunds/disputed', 'ref_nds'];
  for (const id of ids) await (await s.client.startBatch(agent, [id], { id })).wait();
  for (const id of ids) await until(async () => (await idsIn(id)).length);
  const titles = await Promise.all(
    [...ids, ''].map(async (batch) => (await s.client.list({ batch })).map(({ title }) => title)),
  );
  expect(titles).toEqual([...ids.map((id) => [id]), []]);
});

test('a second launch with another agent is refused', async () => {
  s.model.play(close);
  await (await s.client.startBatch(undefined, ['a'], { id: 'twice' })).wait();
  await until(async () => (await s.client.list({ batch: 'twice', agent: 'main' })).length);
  await expect(s.client.startBatch(boss, ['a'], { id: 'twice' })).rejects.toThrow(/belongs to the agent main/);
});

test('a second launch is refused with another context or other labels', async () => {
  s.model.play(close);
  const launch = (count, context, labels?) =>
    s.client.startBatch(agent, tickets(count), { id: 'tenants', context, labels });
  await (await launch(1, { tenant: 'A', plan: 1 })).wait();
  await expect(launch(2, { tenant: 'B', plan: 1 })).rejects.toThrow(/another context/);
  await expect(launch(2, undefined, { tenant: 'B' })).rejects.toThrow(/other labels/);
  expect((await (await launch(2, { plan: 1, tenant: 'A' })).wait()).counts.completed).toBe(2);
});

test("a run that is resumed by its own id spends its batch's budget, unless it is given another", async () => {
  s.model.play(() => ({ content: [], stop_reason: 'refusal', usage: DOLLAR }));
  const batch = await s.client.startBatch(agent, ['one'], { budget: { usd: 2.5 } });
  await batch.wait();
  const run = s.client.get((await reportsOf(batch))[0].id);
  s.model.play(() => ({ content: [toolCall('look', { tag: 'x' })], usage: DOLLAR }));
  await run.resume();
  expect(await run.wait()).toMatchObject({ error: { type: 'BudgetExceeded' }, usage: { usd: 3 } });
  expect(await batch.wait()).toMatchObject({ status: 'failed', usd: 3 });
  await run.resume({ budget: { usd: 5 } });
  expect((await run.wait()).usage.usd).toBe(5);
});

test("a broken stream that costs more than a run's share does not fail it", async () => {
  const broken = { content: [text('x')], fault: 'overloaded', usage: { input_tokens: 100_000 } };
  s.model.play((request, n) => (n < 3 ? broken : close(request)));
  const { counts } = await (await s.client.startBatch(agent, ['one'], { concurrency: 100, budget: { usd: 2 } })).wait();
  expect(counts.completed).toBe(1);
});

test('cancel reaches the runs that a stopped batch left open', async () => {
  s.model.play((request) =>
    promptOf(request) === 'waits' ? refundFirst(request) : apiError(402, 'billing_error', 'No'),
  );
  const batch = await s.client.startBatch(agent, ['waits', 'fails'], { concurrency: 1 });
  await until(
    async () => (await batch.progress()).status === 'failed' && (await s.client.approvals({ batch: batch.id })).length,
  );
  expect(await batch.cancel()).toBe('cancelled');
  expect((await reportsOf(batch)).map(({ status }) => status)).toEqual(['cancelled', 'failed']);
});

test('it notices a waiting run that was terminated', async () => {
  s.model.play(refundFirst);
  const batch = await s.client.startBatch(agent, ['one']);
  await batch.wait();
  await s.temporal.workflow.getHandle((await reportsOf(batch))[0].id).terminate();
  await until(async () => (await batch.progress()).status === 'completed');
  expect((await batch.progress()).counts.cancelled).toBe(1);
});

test('a run that waits for a slot of a terminated batch goes on when the batch is resumed', async () => {
  let release;
  const held = new Promise((resolve) => (release = resolve));
  s.model.play(async (request) => {
    if (promptOf(request) === 'slow') return held.then(() => close(request));
    return toolResults(request).length === 0 ? [toolCall('refund', { tag: 'terminated batch' })] : close(request);
  });
  const batch = await s.client.startBatch(agent, ['approved', 'slow'], { concurrency: 1 });
  const { runId, callId } = await until(async () => (await s.client.approvals({ batch: batch.id }))[0]);
  await until(async () => s.model.openStreams === 1 && (await batch.progress()).counts.waiting === 1);
  await s.client.get(runId).approve(callId);
  await until(async () => (await batch.progress()).counts.waiting === 0);
  await s.temporal.workflow.getHandle(batch.id).terminate();
  release();
  await batch.resume();
  expect(await batch.wait()).toMatchObject({ status: 'completed', counts: { completed: 2 } });
  expect(triesOf('terminated batch')).toHaveLength(1);
});

test.each([[undefined], [{ prompts: ['a'] }], [{ items: ['a'] }], [{ items: [], concurrency: 0, usd: 1 }]])(
  'the input %j, which no client checked, fails with its cause',
  async (input) => {
    const options = { workflowId: crypto.randomUUID(), taskQueue: 'longhaul', args: [input] };
    await expect(s.temporal.workflow.execute('agentBatch', options)).rejects.toMatchObject({
      cause: { type: 'InvalidInput' },
    });
  },
);
