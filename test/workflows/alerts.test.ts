import { z } from 'zod';
import { defineAgent, subagent } from '../../src/index.js';
import { apiError, text, textOf, toolCall, toolResults } from '../../src/testing/index.js';
import { startStack, until } from '../support/stack.js';
import { DOLLAR, puppet } from '../support/tools.js';

const heard = [];
const options = {
  context: z.object({ user: z.string().default('ada') }),
  alertAfter: '300ms',
  onAlert: (alert) => void heard.push(alert),
};
const flaky = puppet('flaky', { retry: { maximumAttempts: Infinity, initialInterval: '100ms' } });
const clerk = defineAgent({ name: 'clerk', tools: [puppet('sign', { needsApproval: true })] });
const tools = [subagent(clerk), flaky, puppet('sign', { needsApproval: true })];
const agents = [
  defineAgent({ name: 'lead', tools, ...options }),
  defineAgent({ name: 'capped', dailyBudget: { usd: 2.5, per: 'tenant' }, ...options }),
];

/** Each prompt says what the model does first. */
let isDown = true;
const FIRST = {
  rude: () => ({ content: [], stop_reason: 'refusal' }),
  broken: () => apiError(400, 'invalid_request_error', 'No good.'),
  down: () => (isDown ? apiError(529, 'overloaded_error', 'Overloaded') : [text('ok')]),
  sign: () => ({ content: [toolCall('sign', { tag: 'x' })], usage: DOLLAR }),
  flaky: () => [toolCall('flaky', { tag: 'f', throws: 'retryable' })],
  dear: () => ({ content: [text('ok')], usage: DOLLAR }),
  two: (words) => [1, 2].map((n) => toolCall('clerk', { prompt: `${words[1]} ${n}` })),
  one: (words) => [toolCall('clerk', { prompt: words[1] })],
};

let s;
beforeAll(async () => {
  s = await startStack(agents, { env: { LONGHAUL_UI_URL: 'http://ui.invalid' } });
  s.model.play((request) => {
    const words = textOf(request.messages[0].content).split(' ');
    return (toolResults(request).length === 0 && FIRST[words[0]]?.(words)) || [text('ok')];
  });
});
afterAll(() => s.close());

const about = (id) => heard.filter(({ runId }) => runId.startsWith(id));
const untilHeard = (id, count = 1) => until(() => about(id).length >= count && about(id));
/** The types of all its alerts, once no hook is under way. */
async function typesOf(id) {
  const count = async (more) => (await s.temporal.workflow.count(`WorkflowType = 'agentEnded' ${more}`)).count;
  await until(async () => (await count('')) >= heard.length && (await count("AND ExecutionStatus = 'Running'")) === 0);
  return about(id).map(({ type }) => type);
}
const failures = (prompt) => s.model.requests.filter((it) => textOf(it.messages[0].content).startsWith(prompt)).length;

test('a failure says what to do and where to look, and a success or a dry run says nothing', async () => {
  for (const [id, prompt, dry] of [
    ['fine', 'hello'],
    ['dry', 'rude', true],
    ['rude', 'rude'],
  ]) {
    await (await s.client.start('lead', prompt, { id, dry })).wait();
  }
  const url = 'http://ui.invalid/namespaces/default/workflows/rude';
  const message = expect.stringMatching(/\(Refusal\).*\nTo go on: longhaul resume rude\nSee: http:\S+rude$/s);
  expect(await untilHeard('rude')).toEqual([{ runId: 'rude', type: 'failed', message, url, context: { user: 'ada' } }]);
  expect([await typesOf('fine'), await typesOf('dry')]).toEqual([[], []]);
});

test('a batch tells each cause once, while a row still waits, and again after a resume', async () => {
  const items = ['sign', 'rude 1', 'rude 2', 'rude 3', 'broken 1', 'broken 2'];
  const batch = await s.client.startBatch('lead', items, { id: 'table', context: { user: 'bo' } });
  expect((await batch.wait()).status).toBe('waiting');
  const alerts = await untilHeard('table/', 2);
  expect(alerts.map(({ message }) => /\((\w+)\)/.exec(message)[1]).toSorted()).toEqual(['BadRequest', 'Refusal']);
  expect(alerts[0]).toMatchObject({ context: { user: 'bo' }, message: expect.stringContaining('resume table\n') });
  expect(await typesOf('table')).toEqual(['failed', 'failed']);
  await batch.resume();
  await untilHeard('table/', 4);
  await batch.cancel();
  expect(await typesOf('table')).toHaveLength(4);
  await s.client.delete({ ids: ['table'] });
  await until(async () => (await s.temporal.workflow.count("WorkflowId STARTS_WITH 'table'")).count === 0);
  heard.length = 0;
});

test('an outage gives one alert for a run with its sub-agents, and one for a batch', async () => {
  const run = await s.client.start('lead', 'two down', { id: 'family' });
  const batch = await s.client.startBatch('lead', ['down a', 'down b', 'down c'], { id: 'outage' });
  const [[ofRun], [ofBatch]] = [await untilHeard('family'), await untilHeard('outage')];
  expect([ofRun.runId, ofBatch.runId]).toEqual(['family', 'outage']);
  expect(ofBatch.message).toMatch(/retried the model for .*Overloaded.*longhaul cancel outage/s);
  await until(() => failures('down') >= 15);
  isDown = false;
  await Promise.all([run.wait(), batch.wait()]);
  expect([await typesOf('family'), await typesOf('outage')]).toEqual([['stalled'], ['stalled']]);
});

test('a tool that only fails is a stall too', async () => {
  const run = await s.client.start('lead', 'flaky', { id: 'flaky' });
  expect((await untilHeard('flaky'))[0].message).toMatch(/retried the tool flaky .*f broke/);
  await run.cancel();
});

test('a run and a batch that are still open at their deadlines are late', async () => {
  const run = await s.client.start('lead', 'sign', { id: 'slow-run', deadline: '1s' });
  const batch = await s.client.startBatch('lead', ['sign'], { id: 'slow-batch', deadline: '3s' });
  await Promise.all([untilHeard('slow-run'), untilHeard('slow-batch')]);
  await Promise.all([run.cancel(), batch.cancel()]);
  expect(await typesOf('slow')).toEqual(['late', 'late']);
});

test("80% of a budget is told once: of a run's while its sub-agent waits, of a batch's and of a day's", async () => {
  const run = await s.client.start('lead', 'one sign', { id: 'lone', budget: { usd: 1.2 } });
  const { approvals } = await s.settle(run, 'waiting');
  expect((await untilHeard('lone'))[0].message).toMatch(/\$1.00 of its budget of \$1.20/);
  await run.approve(approvals[0].callId);
  await s.settle(run);
  await run.send('more');
  await s.settle(run);

  const items = ['dear 1', 'dear 2', 'dear 3', 'plain'];
  await (await s.client.startBatch('lead', items, { id: 'rows', budget: { usd: 3.5 }, concurrency: 1 })).wait();
  for (const id of ['day-1', 'day-2', 'day-3']) {
    await s.settle(await s.client.start('capped', 'dear', { id, labels: { tenant: 'acme' } }));
  }
  await untilHeard('rows');
  expect((await untilHeard('day'))[0]).toMatchObject({
    runId: 'day-2',
    message: expect.stringContaining('tenant=acme'),
  });
  expect([await typesOf('lone'), await typesOf('rows'), await typesOf('day')]).toEqual([
    ['budget'],
    ['budget'],
    ['budget'],
  ]);
});
