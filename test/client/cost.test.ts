import { readPastTime } from '../../src/common/time.js';
import { readLogCharges, readMemoCharges } from '../../src/history/costs.js';
import { listExecutions, listMany } from '../../src/history/search.js';
import { defineAgent, subagent } from '../../src/index.js';
import { SLOT_MS } from '../../src/log/cost.js';
import { text, textOf, toolCall, toolResults } from '../../src/testing/index.js';
import { startStack, until } from '../support/stack.js';
import { DOLLAR, puppet } from '../support/tools.js';

const clerk = defineAgent({ name: 'clerk', model: 'small', prices: { input: 1, output: 1 } });
const tools = [subagent(clerk), puppet('sign', { needsApproval: true }), puppet('dig')];
const lead = defineAgent({ name: 'lead', tools });
const CALLS = {
  delegate: ['clerk', { prompt: 'help' }],
  sign: ['sign', { tag: 'x' }],
  dig: ['dig', { tag: 'x', ms: 6e5 }],
};

let s;
beforeAll(async () => {
  s = await startStack([lead]);
  s.model.play((request) => {
    const call = toolResults(request).length === 0 && CALLS[textOf(request.messages[0].content)];
    return { content: [call ? toolCall(...call) : text('ok')], usage: DOLLAR };
  });
});
afterAll(() => s.close());

const start = (prompt, test, more = {}) => s.client.start('lead', prompt, { labels: { test }, ...more });
const group = async (options) =>
  Object.fromEntries((await s.client.cost(options)).groups.map((it) => [it.key, it.usd]));
/** The server's search lags a little, so this waits for the sum to reach `usd`. */
async function costOf(test, usd, options = {}) {
  const read = async () => (await group({ by: 'label:test', ...options }))[test];
  await until(async () => (await read()) === usd, 20).catch(() => 'the test says what it was');
  return read();
}

test('sub-agents, later turns, forks and rows count once, and a deleted run not at all', async () => {
  const run = await start('delegate', 'family');
  await s.settle(run);
  await run.send('more');
  await s.settle(run);
  const fork = await run.fork({ step: 1 });
  await s.settle(fork);
  await (await s.client.startBatch('lead', ['delegate', 'plain'])).wait();
  expect(await costOf('family', 4.1)).toBe(4.1);
  expect(await costOf('', 3.1)).toBe(3.1);
  const groups = [
    { key: 'lead', usd: 7 },
    { key: 'clerk', usd: 0.2 },
  ];
  expect(await s.client.cost()).toEqual({ usd: 7.2, groups });
  expect(await group({ by: 'model' })).toEqual({ [lead.model]: 7, small: 0.2 });
  await fork.delete();
  expect(await costOf('family', 3.1)).toBe(3.1);
});

test("an ended run's memo says the same as its log", async () => {
  const sum = (charges) => charges.reduce((all, { usd }) => all + usd, 0);
  let compared = 0;
  for await (const info of listExecutions(s.temporal, "WorkflowType = 'agentRun' AND ExecutionStatus = 'Completed'")) {
    const { memo } = await s.temporal.workflow.getHandle(info.execution.workflowId, info.execution.runId).describe();
    expect(sum(readMemoCharges(info, memo.longhaul, 0))).toBe(sum(await readLogCharges(s.temporal, info, 0)));
    compared++;
  }
  expect(compared).toBeGreaterThan(3);
});

test.each([1, 2, 3])('pages of %d give each execution once', async (size) => {
  const ids = async (found) => {
    const all = [];
    for await (const { execution } of found) all.push(execution.runId);
    return all;
  };
  const query = "WorkflowType = 'agentRun'";
  expect(await ids(listMany(s.temporal, query, size))).toEqual(await ids(listExecutions(s.temporal, query)));
});

test('a run counts while it works, after a terminate, and after a resume', async () => {
  const run = await start('dig', 'cut');
  expect(await costOf('cut', 1)).toBe(1);
  await s.temporal.workflow.getHandle(run.id).terminate();
  expect(await costOf('cut', 1)).toBe(1);
  await run.send('enough');
  await s.settle(run);
  expect(await costOf('cut', 2)).toBe(2);
});

test('a dollar counts when it was spent, not when its run began or ended', async () => {
  const run = await start('sign', 'slow');
  const { approvals } = await s.settle(run, 'waiting');
  expect(await costOf('slow', 1)).toBe(1);
  const since = new Date();
  await run.approve(approvals[0].callId);
  await s.settle(run);
  expect(await costOf('slow', 2)).toBe(2);
  expect(await group({ by: 'label:test', since })).toEqual({ slow: 1 });
});

test('steps that a Reset has copied or dropped count once', async () => {
  const { id } = await s.settle(await start('delegate', 'reset', { budget: { steps: 1 } }), 'failed');
  const { events } = await s.temporal.workflow.getHandle(id).fetchHistory();
  await s.temporal.workflowService.resetWorkflowExecution({
    namespace: 'default',
    workflowExecution: { workflowId: id },
    workflowTaskFinishEventId: events.findLast((event) => event.workflowTaskCompletedEventAttributes).eventId,
    requestId: 'reset',
    reason: 'test',
  });
  const query = `WorkflowId = '${id}' AND ExecutionStatus = 'Failed'`;
  await until(async () => (await s.temporal.workflow.count(query)).count === 2);
  expect(await costOf('reset', 1)).toBe(1);
});

test('a run that spans days is split between them', () => {
  const time = (ms) => ({ seconds: ms / 1000 });
  const info = { status: 2, execution: { runId: 'x' }, startTime: time(SLOT_MS), closeTime: time(201 * SLOT_MS) };
  const memo = { cost: { of: 'x', usd: { m: { 1: 1, 200: 2 } } } };
  expect(readMemoCharges(info, memo, 0)).toMatchObject([
    { at: SLOT_MS, usd: 1 },
    { at: 200 * SLOT_MS, usd: 2 },
  ]);
  expect(readMemoCharges(info, memo, 2 * SLOT_MS)).toMatchObject([{ usd: 2 }]);
});

test('days go by the time zone', async () => {
  const last = async (timeZone) => Object.keys(await group({ by: 'day', timeZone })).at(-1);
  expect(Date.parse(await last('Etc/GMT-12')) - Date.parse(await last('Etc/GMT+12'))).toBe(86_400_000);
  expect(readPastTime('2027-03-28', 0, 'Europe/Berlin')).toBe(Date.parse('2027-03-27T23:00Z'));
  expect(readPastTime('2027-03-28', 0, 'Etc/GMT-14')).toBe(Date.parse('2027-03-27T10:00Z'));
});

test.each([{ since: '7' }, { since: '2027-02-30' }, { since: '2999-01-01' }, { by: 'tenant' }, { timeZone: 'Mars' }])(
  '%j is refused',
  (options) => expect(s.client.cost(options)).rejects.toMatchObject({ name: 'UsageError' }),
);

test('a run of 0.2.0 counts by its log', async () => {
  const input = { format: 2, agent: 'lead', prompt: 'delegate', labels: { test: 'old' } };
  await s.temporal.workflow.execute('agentRun', { workflowId: 'old', taskQueue: s.settings.taskQueue, args: [input] });
  expect(await costOf('old', 2.1)).toBe(2.1);
  expect((await s.temporal.workflow.getHandle('old').describe()).memo.longhaul).not.toHaveProperty('cost');
});
