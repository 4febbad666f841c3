import { setTimeout as sleep } from 'node:timers/promises';
import { defineAgent } from '../../src/index.js';
import { apiError, text, textOf, toolCall, toolResults } from '../../src/testing/index.js';
import { startStack, until } from '../support/stack.js';
import { DOLLAR, puppet, triesOf } from '../support/tools.js';

const agent = defineAgent({
  name: 'main',
  tools: [puppet('look', { idempotent: true }), puppet('refund', { needsApproval: true })],
});

let s;
beforeAll(async () => (s = await startStack([agent])));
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
  await until(() => s.model.openStreams === 0);
  expect(await batch.progress()).toMatchObject({ status: 'cancelled', counts: { cancelled: 2, queued: 2 } });
});
