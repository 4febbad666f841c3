import { z } from 'zod';
import { listExecutions } from '../../src/history/search.js';
import { defineAgent, subagent } from '../../src/index.js';
import { text, textOf, toolCall, toolResults } from '../../src/testing/index.js';
import { createHandler } from '../../src/web/index.js';
import { startStack, until } from '../support/stack.js';
import { puppet } from '../support/tools.js';

/** A zone in which midnight is an hour away at least, and one in which it is a later day. */
const TODAY = new Date().getUTCHours() === 11 ? 'Etc/GMT+10' : 'Etc/GMT+12';
const TOMORROW = 'Etc/GMT-14';

const plans = {};
const clerk = defineAgent({ name: 'clerk' });
const define = (timeZone) => [
  defineAgent({
    name: 'capped',
    context: z.object({ plan: z.string().optional() }),
    tools: [subagent(clerk), puppet('sign', { needsApproval: true })],
    dailyBudget: { usd: ({ plan }) => plans[plan] ?? 1, per: 'tenant', timeZone },
  }),
  defineAgent({ name: 'plain' }),
];
const quarter = (...content) => ({ content, usage: { input_tokens: 0, output_tokens: 25_000 } });
const answer = () => quarter(text('ok'));
const rows = (count) => Array.from({ length: count }, (_, n) => `row ${n}`);

let s;
beforeAll(async () => (s = await startStack(define(TODAY))));
beforeEach(() => s.model.play(answer));
afterAll(() => s.close());

const start = (tenant, more = {}) => s.client.start('capped', 'go', { labels: { tenant }, ...more });
const ask = async (tenant, more) => (await start(tenant, more)).wait();
const outcome = ({ status, error }) => error?.type ?? status;

test('runs at once overshoot by one request at most, and a deletion or another tenant changes nothing', async () => {
  const reports = await Promise.all(rows(10).map(() => ask('crowd')));
  const count = (wanted) => reports.filter((report) => outcome(report) === wanted).length;
  expect([count('completed'), count('BudgetExceeded')]).toEqual([4, 6]);
  expect(reports.find(({ error }) => error).error.message).toMatch(/daily budget of \$1.00 for tenant=crowd/);
  await s.client.get(reports.find(({ error }) => !error).id).delete();
  expect([outcome(await ask('crowd')), outcome(await ask('other'))]).toEqual(['BudgetExceeded', 'completed']);
  expect((await s.client.list({ status: 'running' })).length).toBe(0);
});

test('sub-agents and forks count, a run that waits holds nothing, and a raise lets a run go on', async () => {
  s.model.play((request) => {
    if (!request.tools?.length || toolResults(request).length > 0) return answer();
    const isSigning = textOf(request.messages[0].content) === 'sign';
    return quarter(isSigning ? toolCall('sign', { tag: 'x' }) : toolCall('clerk', { prompt: 'help' }));
  });
  plans.family = 1.25;
  const options = { labels: { tenant: 'family' }, context: { plan: 'family' } };
  const waiting = await s.client.start('capped', 'sign', options);
  await s.settle(waiting, 'waiting');
  const whole = await s.settle(await start('family', options));
  const fork = await s.client.get(whole.id).fork({ step: 0 });
  const stopped = await s.settle(fork, 'failed');
  expect([whole.usage.usd, stopped.usage.usd, stopped.error.type]).toEqual([0.75, 0.25, 'BudgetExceeded']);
  plans.family = 2;
  await fork.resume();
  expect((await s.settle(fork)).usage.usd).toBe(0.75);
  await waiting.cancel();
});

test('a run that is terminated in a request frees what it held', async () => {
  plans.small = 0.1;
  const options = { context: { plan: 'small' } };
  let release;
  s.model.play(() => new Promise((resolve) => (release = () => resolve(answer()))));
  const first = await start('cut', options);
  await until(() => release);
  s.model.play(answer);
  const second = await start('cut', options);
  await s.temporal.workflow.getHandle(first.id).terminate();
  expect(outcome(await second.wait())).toBe('completed');
  release();
});

test('a ledger that was terminated remembers its day', async () => {
  plans.once = 0.25;
  await s.settle(await start('forgetful', { context: { plan: 'once' } }));
  expect(outcome(await ask('forgetful', { context: { plan: 'once' } }))).toBe('BudgetExceeded');
  const query = "WorkflowType = 'agentDailyBudget' AND ExecutionStatus = 'Running'";
  for await (const { execution } of listExecutions(s.temporal, query)) {
    await s.temporal.workflow.getHandle(execution.workflowId).terminate();
  }
  expect(outcome(await ask('forgetful', { context: { plan: 'once' } }))).toBe('BudgetExceeded');
});

test("a tenant's rows fail while another's go on", async () => {
  const items = rows(8).map((prompt, n) => ({ prompt, labels: { tenant: n < 6 ? 'large' : 'small' } }));
  const batch = await s.client.startBatch('capped', items, { concurrency: 2 });
  const { status, counts, error } = await batch.wait();
  expect([status, counts.completed, counts.failed]).toEqual(['failed', 6, 2]);
  expect(error.message).toMatch(/tenant=large/);
});

test('message batches never overshoot', async () => {
  plans.night = 0.4;
  const options = { labels: { tenant: 'night' }, context: { plan: 'night' }, deadline: '12h' };
  const { error, usd } = await (await s.client.startBatch('capped', rows(8), options)).wait();
  expect(error.type).toBe('BudgetExceeded');
  expect(s.model.batches.length).toBeGreaterThan(0);
  expect(usd).toBeGreaterThanOrEqual(0.4);
  // Only the last request, which is live, may pass it.
  expect(usd).toBeLessThan(0.65);
});

test.each([
  ['an agent', define(TODAY)[0]],
  ['a name', 'capped'],
  ['no agent', undefined],
])('a handler with %s answers 429 until the limit is raised', async (tenant, agent) => {
  plans[tenant] = 0.25;
  const caller = { labels: { tenant }, context: { plan: tenant } };
  const handler = createHandler({ client: s.client, agent, authorize: () => caller });
  const post = (path, body) =>
    handler(
      new Request(`http://localhost${path}`, {
        method: 'POST',
        headers: { 'content-type': 'application/json' },
        body: JSON.stringify(body),
      }),
    );
  const { id } = await (await post('/runs', { prompt: 'go' })).json();
  await s.settle(s.client.get(id));
  await until(() => s.client.findSpentDay(agent, caller));
  const messages = [{ id: 'm', role: 'user', parts: [{ type: 'text', text: 'go' }] }];
  for (const [path, body] of [
    ['/runs', { prompt: 'go' }],
    [`/runs/${id}/send`, { text: 'more' }],
    ['/chat', { id: 'c', messages }],
  ]) {
    const response = await post(path, body);
    expect([response.status, (await response.json()).error.code]).toEqual([429, 'BudgetExceeded']);
    expect(Number(response.headers.get('retry-after'))).toBeGreaterThan(0);
  }
  plans[tenant] = 1;
  expect((await post(`/runs/${id}/send`, { text: 'more' })).status).toBe(200);
  await s.settle(s.client.get(id));
});

test('an agent without one sends no signal and runs no further activity', async () => {
  const { id } = await s.run(answer, { agent: 'plain' });
  const { events } = await s.temporal.workflow.getHandle(id).fetchHistory();
  const activities = events.flatMap((event) => event.activityTaskScheduledEventAttributes?.activityType.name ?? []);
  expect(activities).toEqual(['longhaul.openRun', 'longhaul.askModel']);
  expect(events.filter((event) => event.signalExternalWorkflowExecutionInitiatedEventAttributes)).toEqual([]);
});

test('a batch stops with its work kept, and goes on the next day', async () => {
  const batch = await s.client.startBatch('capped', rows(8), { labels: { tenant: 'table' }, concurrency: 1 });
  const { error, counts } = await batch.wait();
  expect([error.type, counts.completed, counts.failed, counts.queued]).toEqual(['BudgetExceeded', 4, 1, 3]);
  await s.deploy(define(TOMORROW));
  await batch.resume();
  expect(await batch.wait()).toMatchObject({ status: 'completed', usd: 2, counts: { completed: 8 } });
});
