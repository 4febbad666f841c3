import { z } from 'zod';
import { defineAgent, subagent } from '../../src/index.js';
import { apiError, sequence, text, textOf, toolCall, toolResults } from '../../src/testing/index.js';
import { startStack, until } from '../support/stack.js';
import { DOLLAR, puppet, triesOf } from '../support/tools.js';

const tools = [puppet('look', { idempotent: true }), puppet('charge'), puppet('refund', { needsApproval: true })];
const notified = [];
const clerk = defineAgent({ name: 'clerk', system: 'clerk', tools, onApproval: (request) => notified.push(request) });
const manager = defineAgent({ name: 'manager', system: 'manager', tools: [subagent(clerk)] });
const pricer = defineAgent({
  name: 'pricer',
  system: 'pricer',
  output: z.object({ currency: z.string().default('EUR') }),
});
const lead = defineAgent({
  name: 'lead',
  system: 'lead',
  tools: [clerk, manager, pricer].map((each) => subagent(each)),
});

let s;
beforeAll(async () => (s = await startStack([lead])));
afterAll(() => s.close());

/** Gives each agent its own script, and each script the number of steps so far. */
const byAgent = (scripts) => (request) => scripts[textOf(request.system)](request, (request.messages.length - 1) / 2);
const ask = (agent, prompt) => toolCall(agent, { prompt });
const promptOf = (request) => textOf(request.messages[0].content);

test('requests from every depth are decided on the root, each under its own id', async () => {
  const run = await s.start(
    byAgent({
      lead: sequence([ask('clerk', 'near'), ask('manager', 'pass on')]),
      manager: sequence([ask('clerk', 'far')], (request) => [text(textOf(toolResults(request)[0].content))]),
      clerk: sequence(
        (request) => ({ content: [toolCall('refund', { tag: promptOf(request) }, 'same')], usage: DOLLAR }),
        (request) => [text(textOf(toolResults(request)[0].content))],
      ),
    }),
  );
  const { approvals, usage } = await until(async () => {
    const report = await run.wait();
    return report.approvals.length === 2 && report;
  });
  expect([approvals.map(({ callId }) => callId), Math.floor(usage.usd)]).toEqual([['same', 'same#2'], 2]);
  const idOf = (tag) => approvals.find(({ input }) => input.tag === tag).callId;
  await expect(s.client.get(approvals[0].subagent).approve('same')).rejects.toThrow(/parent/);
  await run.reject(idOf('near'), 'no');
  await run.approve(idOf('far'));
  await s.settle(run);
  expect(s.results()).toEqual([expect.stringMatching(/rejected/), 'far ok']);
  // The search must know the run and its three sub-agents.
  await until(async () => (await s.temporal.workflow.count("ExecutionStatus = 'Completed'")).count >= 4);
  expect((await s.client.list()).map(({ id }) => id)).toEqual([run.id]);
});

test('children share what is left of the budget', async () => {
  const spin = () => ({ content: [toolCall('look', { tag: 'spin' })], usage: DOLLAR });
  const run = await s.start(
    byAgent({ lead: sequence(['a', 'b', 'c'].map((prompt) => ask('clerk', prompt))), clerk: spin }),
    { budget: { usd: 6 } },
  );
  const { error, usage } = await s.settle(run, 'failed');
  expect([error.type, Math.floor(usage.usd)]).toEqual(['BudgetExceeded', s.model.requestCount - 1]);
  // Each of the three may have had a request open when the budget ran out.
  expect([6, 7, 8]).toContain(Math.floor(usage.usd));
});

test('a child gets what its siblings did not need', async () => {
  const work = (request, step) =>
    promptOf(request) === 'long' && step < 4
      ? { content: [toolCall('look', { tag: 'x' })], usage: DOLLAR }
      : [text('Did it.')];
  await s.run(byAgent({ lead: sequence([ask('clerk', 'long'), ask('clerk', 'short')]), clerk: work }), {
    budget: { usd: 5 },
  });
  expect(s.results()).toEqual(['Did it.', 'Did it.']);
});

test.each([
  ['cancel', (run) => run.cancel()],
  ['Terminate', (run) => s.temporal.workflow.getHandle(run.id).terminate()],
])('%s reaches a child, and resume goes on inside it', async (tag, stop) => {
  const run = await s.start(
    byAgent({
      lead: sequence([ask('clerk', 'pay')]),
      clerk: sequence([toolCall('charge', { tag, ms: 60_000 })], [text('Checked.')]),
    }),
  );
  const { signal } = await until(() => triesOf(tag)[0]);
  await stop(run);
  await run.resume();
  await s.settle(run);
  expect([signal.aborted, triesOf(tag).length, s.results(), s.model.requestCount]).toEqual([true, 1, ['Checked.'], 4]);
});

test("a child's request is still there after its parent is resumed", async () => {
  const run = await s.start(
    byAgent({ lead: sequence([ask('clerk', 'pay')]), clerk: sequence([toolCall('refund', { tag: 'later' }, 'id')]) }),
  );
  await s.settle(run, 'waiting');
  await run.cancel();
  await run.resume();
  await s.settle(run, 'waiting');
  await run.approve('id');
  await s.settle(run);
  expect(triesOf('later')).toHaveLength(1);
});

test('a refusal is an error result, but a failure that needs a person fails the parent', async () => {
  const parent = sequence([ask('clerk', 'x')]);
  await s.run(byAgent({ lead: parent, clerk: () => ({ content: [], stop_reason: 'refusal' }) }));
  expect(s.results()).toEqual([expect.stringMatching(/^Error: .*refused/)]);
  const report = await s.run(byAgent({ lead: parent, clerk: () => apiError(402, 'billing_error', 'No credit') }), {
    status: 'failed',
  });
  expect([report.error.type, report.steps[0].calls[0].result]).toEqual(['Billing', undefined]);
});

test("a child's request can be decided after its sibling has failed, and the child's own hook hears of it", async () => {
  let [hasBegun, hasFailed] = [false, false];
  async function work(request, step) {
    // A run that is failing starts no more sub-agents.
    if (promptOf(request) === 'fails') return until(() => hasBegun && apiError(402, 'billing_error', 'No credit'));
    hasBegun = true;
    await until(() => hasFailed);
    return step === 0 ? [toolCall('refund', { tag: 'sibling' }, 'id')] : [text('Did it.')];
  }
  const run = await s.start(byAgent({ lead: sequence([ask('clerk', 'fails'), ask('clerk', 'asks')]), clerk: work }));
  hasFailed = await until(async () => (await run.holdups()).some(({ error }) => error));
  await s.settle(run, 'waiting');
  // A run does not wait for its hook.
  await until(() => notified.some(({ runId }) => runId === run.id));
  await run.approve('id');
  expect([(await s.settle(run, 'failed')).error.type, triesOf('sibling').length]).toEqual(['Billing', 1]);
  expect(notified.filter(({ runId }) => runId === run.id)).toMatchObject([{ callId: 'id', tool: 'refund' }]);
});

test('a message and a refusal hold back the later calls of a sub-agent at any depth', async () => {
  const run = await s.start(
    byAgent({
      lead: sequence([ask('manager', 'pass on')]),
      manager: sequence([ask('clerk', 'work')]),
      clerk: sequence([toolCall('refund', { tag: 'refused' }, 'c'), toolCall('charge', { tag: 'behind' })]),
    }),
  );
  await s.settle(run, 'waiting');
  await run.send('Do not charge.');
  await run.reject('c');
  const { steps } = await s.settle(run);
  const toClerk = s.model.requests.findLast(({ system }) => textOf(system) === 'clerk');
  expect([triesOf('behind'), steps[1].messages]).toEqual([[], ['Do not charge.']]);
  expect(JSON.stringify(toClerk.messages.at(-1))).toMatch(/Make no more calls/);
});

test('a sub-agent goes on under its own id only with a budget of its own', async () => {
  const clerk = sequence({ content: [toolCall('look', { tag: 'own' })], usage: DOLLAR });
  const script = byAgent({ lead: sequence([ask('clerk', 'work')]), clerk });
  const { steps } = await s.run(script, { budget: { usd: 0.5 }, status: 'failed' });
  const child = s.client.get(steps[0].calls[0].subagent);
  await expect(child.resume()).rejects.toThrow(/is a sub-agent/);
  await expect(child.send('Go on.')).rejects.toThrow(/is a sub-agent/);
  await child.resume({ budget: { usd: 5 } });
  await s.settle(child);
});

test('what a sub-agent has spent counts although it is terminated in a call', async () => {
  const clerk = sequence({ content: [toolCall('look', { tag: 'ended', ms: 100_000 })], usage: DOLLAR });
  const run = await s.start(byAgent({ lead: sequence([ask('clerk', 'work')]), clerk }));
  await until(() => triesOf('ended').length);
  await s.temporal.workflow.getHandle((await run.report()).steps[0].calls[0].subagent).terminate();
  expect((await s.settle(run)).usage.usd).toBeGreaterThan(1);
});

test("a typed sub-agent's result is its parsed answer", async () => {
  await s.run(byAgent({ lead: sequence([ask('pricer', 'price')]), pricer: sequence([text('```json\n{}\n```')]) }));
  expect(s.results()).toEqual(['{"currency":"EUR"}']);
});
