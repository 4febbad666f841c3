import { once } from 'node:events';
import { Readable } from 'node:stream';
import { defineAgent, defineTool, subagent, UnknownOutcomeError } from '../../src/index.js';
import { text, textOf, toolCall, toolResults } from '../../src/testing/index.js';
import { startStack, until } from '../support/stack.js';
import { DOLLAR, puppet } from '../support/tools.js';

const ends = [];
const wire = defineTool({
  name: 'wire',
  description: 'Its outcome is never known.',
  inputSchema: { type: 'object' },
  run: () => Promise.reject(new UnknownOutcomeError('The line dropped.')),
});
let hanging = 0;
const hang = defineTool({
  name: 'hang',
  description: 'Goes on until it is stopped.',
  inputSchema: { type: 'object' },
  run: (_input, { signal }) => (hanging++, once(signal, 'abort').then(() => signal.throwIfAborted())),
});
const tools = [puppet('look', { idempotent: true }), wire, hang];
const reader = defineAgent({ name: 'reader', system: 'reader', tools });
const foreman = defineAgent({ name: 'foreman', system: 'foreman', tools: [subagent(reader)] });
const lead = defineAgent({
  name: 'lead',
  system: 'lead',
  tools: [...tools, subagent(reader), subagent(foreman)],
  onEnd: (end) => ends.push(end),
});
const frugal = defineAgent({ name: 'frugal', system: 'reader', tools, budget: { usd: 1.5 } });

let s;
beforeAll(async () => (s = await startStack([lead, frugal])));
afterAll(() => s.close());

const FREE = { input_tokens: 0, output_tokens: 0 };
const times = (length, name) => Array.from({ length }, () => toolCall(name, { prompt: name }));
const look = () => [toolCall('look', { tag: 'x' })];
const keyed = (...keys) => keys.map((key) => ({ key, prompt: key }));

/** Each agent makes these replies, and then answers. Only a reader's cost anything: a dollar each. */
const byAgent = (plans) => (request) => {
  const agent = textOf(request.system);
  const content = plans[agent]?.[(request.messages.length - 1) / 2]?.() ?? [text('done')];
  return { content, usage: agent === 'reader' ? DOLLAR : FREE };
};

test('a budget holds over nested sub-agents, and a resume asks for nothing twice', async () => {
  const script = byAgent({ lead: [() => times(5, 'foreman')], foreman: [() => times(5, 'reader')] });
  const run = await s.start(script, { budget: { usd: 2 } });
  const { error, usage } = await s.settle(run, 'failed');
  const paid = () => s.model.requests.filter(({ system }) => textOf(system) === 'reader').length;
  expect([error.message, usage.usd, paid() <= 2 + 16]).toEqual([expect.stringMatching(/--max-usd/), paid(), true]);
  await run.resume({ budget: { usd: 30 } });
  expect([(await s.settle(run)).usage.usd, paid()]).toEqual([25, 25]);
});

test('the steps of sub-agents count for their top run', async () => {
  const script = byAgent({ lead: [() => times(3, 'reader')], reader: [look, look, look, look] });
  const { error } = await s.run(script, { budget: { steps: 6 }, status: 'failed' });
  expect([error.message, s.model.requestCount]).toEqual([expect.stringMatching(/--max-steps/), 6]);
});

test("a row's sub-agent asks for money without failing, and may spend more than a lone run's default", async () => {
  s.model.play(
    byAgent({
      lead: [() => times(1, 'reader')],
      reader: Array.from({ length: 26 }, (_, n) => () => [toolCall('look', { tag: `${n}` })]),
    }),
  );
  const batch = await s.client.startBatch(lead, keyed('a'), { id: 'roomy', concurrency: 5, budget: { usd: 30 } });
  expect(await batch.wait()).toMatchObject({ counts: { completed: 1 }, usd: 27 });
  const failed = "WorkflowId STARTS_WITH 'roomy' AND ExecutionStatus = 'Failed'";
  expect((await s.temporal.workflow.count(failed)).count).toBe(0);
});

test("a row at its agent's own budget is told where to raise that, and a budget of its own shows in the batch", async () => {
  s.model.play(byAgent({ reader: [look, look] }));
  const batch = await s.client.startBatch(frugal, keyed('a'), { id: 'frugal' });
  await batch.wait();
  const run = s.client.get('frugal/a');
  expect((await run.report()).error.message).toMatch(/its definition/);
  await run.resume({ budget: { usd: 10 } });
  await s.settle(run);
  expect(await batch.wait()).toMatchObject({ counts: { completed: 1, failed: 0 }, usd: 3 });
});

test("a batch's counts agree with its rows after each resume, and after a deletion", async () => {
  s.model.play(byAgent({ reader: [look] }));
  const batch = await s.client.startBatch(reader, keyed('a', 'b', 'c', 'd', 'e'), {
    id: 'short',
    concurrency: 2,
    budget: { usd: 3 },
  });
  async function expectAgreement() {
    const { counts } = await batch.wait();
    const rows = { queued: 0, running: 0, waiting: 0, completed: 0, failed: 0, cancelled: 0 };
    for await (const { status } of batch.results()) rows[status]++;
    expect(counts).toEqual(rows);
  }
  await expectAgreement();
  await batch.resume();
  await expectAgreement();
  await batch.resume({ budget: { usd: 25 } });
  await expectAgreement();
  await s.client.get('short/a').delete();
  await expectAgreement();
  expect(await batch.progress()).toMatchObject({ status: 'completed', counts: { completed: 4 }, usd: 10 });
});

test("a sub-agent's call whose outcome is unknown shows on the top run, the batch, the CSV and in onEnd", async () => {
  s.model.play((request) => {
    if (toolResults(request).length > 0 || textOf(request.messages[0].content) === 'clean') return [text('done')];
    const next = { lead: 'foreman', foreman: 'reader', reader: 'wire' }[textOf(request.system)];
    return [toolCall(next, { prompt: 'go' }, next)];
  });
  const batch = await s.client.startBatch(lead, keyed('cut', 'clean'), { id: 'unknown' });
  const run = await s.client.start(lead, 'go', { id: 'lone' });
  expect([(await batch.wait()).interrupted, (await run.wait()).interrupted]).toEqual([1, ['1:foreman']]);
  const [, cut, clean] = (await Readable.from(batch.csv()).toArray()).join('').split('\n');
  expect([cut, clean]).toEqual([expect.stringMatching(/completed.*unknown/), expect.not.stringMatching(/unknown/)]);
  const told = () => ends.filter(({ runId }) => ['unknown', 'lone'].includes(runId));
  await until(() => told().length === 2);
  expect(told().map(({ interrupted }) => interrupted)).toEqual([1, 1]);
});

test('so does a call that a cancel cuts off, in a row and in its sub-agent', async () => {
  s.model.play((request) => [toolCall(textOf(request.messages[0].content), { prompt: 'hang' })]);
  const batch = await s.client.startBatch(lead, keyed('hang', 'reader'), { id: 'cut-off' });
  await until(() => hanging === 2);
  await batch.cancel();
  expect(await batch.wait()).toMatchObject({ status: 'cancelled', interrupted: 2 });
  expect((await Readable.from(batch.csv()).toArray()).join('').match(/unknown/g)).toHaveLength(2);
  await until(() => ends.some(({ runId, interrupted }) => runId === 'cut-off' && interrupted === 2));
});

test('a run without a sub-agent or a deadline has no ledger, and that of any other closes with it', async () => {
  const [plain, parent] = [
    await s.run(byAgent({ lead: [look] })),
    await s.run(byAgent({ lead: [() => times(1, 'reader')] })),
  ];
  await s.temporal.workflow.getHandle(`${parent.id}/ledger+`).result();
  expect(await s.client.exists(`${plain.id}/ledger+`)).toBe(false);
});
