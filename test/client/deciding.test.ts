import { z } from 'zod';
import { content, defineAgent, defineTool, subagent, UnknownOutcomeError } from '../../src/index.js';
import { sequence, text, textOf, toolCall, toolResults } from '../../src/testing/index.js';
import { sleep } from '../../src/tools/index.js';
import { startStack, until } from '../support/stack.js';

const [refunds, announced] = [[], []];
let duringBody = async (_context) => {};
const tool = (name, options) => defineTool({ name, description: name, inputSchema: z.object({}), ...options });
const tools = [
  tool('sign', { external: true, run: (_input, context) => duringBody(context) }),
  tool('stamp', { external: true, onInterrupt: 'ask', run: () => Promise.reject(new UnknownOutcomeError('Lost.')) }),
  // The server keeps this time, and the workers must have stopped within it.
  tool('wave', { external: { timeout: '7s' } }),
  tool('ring', { external: { timeout: '200ms' } }),
  tool('knock', { external: { timeout: '200ms' }, run: (_input, context) => duringBody(context) }),
  tool('notarise', { external: true, needsApproval: true }),
  tool('refund', {
    inputSchema: z.object({
      usd: z
        .number()
        .max(100)
        .refine((usd) => usd !== 13, 'Not 13'),
    }),
    needsApproval: true,
    run: ({ usd }) => (refunds.push(usd), 'refunded'),
  }),
  sleep(),
];
const helper = defineAgent({ name: 'helper', tools });
const agents = [
  defineAgent({ name: 'main', tools: [...tools, subagent(helper)], onAwaiting: (request) => announced.push(request) }),
  defineAgent({ name: 'hasty', tools: [...tools, subagent(helper)], approvalTimeout: '200ms' }),
];

let s;
beforeAll(async () => (s = await startStack(agents)));
afterAll(() => s.close());
beforeEach(() => {
  refunds.length = announced.length = 0;
  duringBody = async () => {};
});

const calling = (name, input = {}) => sequence([toolCall(name, input, 'c')]);
/** Each of these sub-agents makes the call, and then answers with its result. */
const delegating =
  (name, input, helpers = 1) =>
  (request) => {
    const results = toolResults(request).map((result) => textOf(result.content));
    if (results.length > 0) return [text(results.join())];
    if (textOf(request.messages[0].content) === 'help') return [toolCall(name, input, 'c')];
    return Array.from({ length: helpers }, () => toolCall('helper', { prompt: 'help' }));
  };
const untilCompleted = (run) => until(async () => (await run.report()).status === 'completed').then(() => run.report());

describe('an external call', () => {
  test('waits through a deploy, a cancel and a resume, and takes one answer', async () => {
    let bodies = 0;
    duringBody = () => bodies++;
    const run = await s.start(calling('sign'), { context: { user: 1 } });
    const { awaiting, approvals } = await s.settle(run, 'waiting');
    expect([awaiting, approvals]).toEqual([[{ callId: 'c', tool: 'sign', input: {}, since: expect.any(String) }], []]);
    await until(() => announced.length);
    await expect(run.approve('c')).rejects.toMatchObject({ code: 'NotFound' });
    await expect(run.answer('other', 'x')).rejects.toMatchObject({ code: 'NotFound', message: /waits for: c/ });
    await run.cancel();
    await expect(run.answer('c', 'x')).rejects.toMatchObject({ code: 'Ended' });
    await run.resume();
    const outcomes = await Promise.allSettled([run.answer('c', { n: 1 }), s.client.get(run.id).answer('c', { n: 1 })]);
    expect(outcomes.flatMap(({ reason }) => reason?.code ?? [])).toEqual([
      expect.stringMatching(/AlreadyDecided|Ended/),
    ]);
    await s.settle(run);
    await expect(run.answer('c', 'late')).rejects.toMatchObject({ code: 'AlreadyDecided' });
    expect([s.results(), bodies]).toEqual([['{"n":1}'], 1]);
    expect(announced).toEqual([{ runId: run.id, callId: 'c', tool: 'sign', input: {}, context: { user: 1 } }]);
  });

  test('keeps its id through an approval, and may be answered with an error or with blocks', async () => {
    const run = await s.start(sequence([toolCall('notarise', {}, 'c')], [toolCall('sign', {}, 'c')]));
    await s.settle(run, 'waiting');
    await expect(run.answer('c', 'too soon')).rejects.toMatchObject({ code: 'NotFound' });
    await run.approve('c');
    await s.settle(run, 'waiting');
    await run.answer('c', 'No stamp.', { isError: true });
    await s.settle(run, 'waiting');
    await run.answer('c', content([{ type: 'text', text: 'Signed.' }]));
    expect((await s.settle(run)).steps.flatMap(({ calls }) => calls)).toMatchObject([
      { isError: true, result: 'Error: No stamp.' },
      { isError: false, result: [{ text: 'Signed.' }] },
    ]);
  });

  test.each([
    ['the top run', calling('sign'), ({ runId }) => runId],
    ['a sub-agent, by its own id', delegating('sign'), ({ runId }) => runId],
    ['a sub-agent, by the id of the top run', delegating('sign'), ({ runId }) => runId.split('/')[0]],
  ])('keeps an answer that comes during its body, even if that then fails: in %s', async (_name, script, toId) => {
    duringBody = async (context) => {
      await s.client.get(toId(context)).answer(context.callId, 'early');
      throw new UnknownOutcomeError('The line dropped.');
    };
    expect((await s.run(script)).steps[0].calls[0].result).toBe('early');
  });

  test('whose body fails with no answer does not wait', async () => {
    duringBody = () => Promise.reject(new UnknownOutcomeError('The line dropped.'));
    expect((await s.run(calling('sign'))).steps[0].calls[0]).toMatchObject({ interrupted: true });
  });

  test('in a sub-agent takes its answer while a second try waits for approval', async () => {
    const run = await s.start(delegating('stamp'));
    expect((await s.settle(run, 'waiting')).approvals).toMatchObject([{ reason: 'interrupted' }]);
    await run.answer('c', 'stamped');
    expect((await untilCompleted(run)).text).toBe('stamped');
  });

  test('in a sub-agent keeps an answer that came in time, although no worker ran until after the timeout', async () => {
    const run = await s.start(delegating('wave'));
    const [{ until: end }] = (await s.settle(run, 'waiting')).awaiting;
    await s.stopWorkers();
    await run.answer('c', 'waved');
    await until(() => Date.now() > Date.parse(end) + 200);
    await s.addWorker();
    expect((await untilCompleted(run)).text).toBe('waved');
  });

  test.each([
    ['expired', 'knock', async () => {}],
    [
      'been withheld',
      'sign',
      (run) =>
        run
          .wait()
          .then(() => run.cancel())
          .then(() => run.send('Go on.')),
    ],
  ])('that has %s keeps its idempotency key for the repeat', async (_name, name, leaveUnanswered) => {
    const keys = [];
    duringBody = async ({ idempotencyKey }) => void keys.push(idempotencyKey);
    const run = await s.start(sequence([toolCall(name)], [toolCall(name)]));
    await leaveUnanswered(run);
    await until(() => keys.length === 2);
    await run.cancel();
    expect(keys[1]).toBe(keys[0]);
  });

  test("releases an interrupted call's idempotency key once its repeat is answered", async () => {
    const keys = [];
    duringBody = async ({ idempotencyKey, runId, callId }) => {
      if (keys.push(idempotencyKey) === 1) throw new UnknownOutcomeError('The line dropped.');
      await s.client.get(runId).answer(callId, 'signed');
    };
    await s.run(sequence([toolCall('sign')], [toolCall('sign')], [toolCall('sign')]));
    expect(keys.map((key) => key === keys[0])).toEqual([true, true, false]);
  });

  test('of two sub-agents reaches the top run, and is answered there or where it was made', async () => {
    const run = await s.start(delegating('sign', {}, 2));
    const awaiting = await until(async () => (await run.report()).awaiting.length === 2 && run.report()).then(
      (report) => report.awaiting,
    );
    expect(awaiting.map(({ callId }) => callId)).toEqual(['c', 'c#2']);
    await s.client.get(awaiting[1].subagent).answer('c', 'second');
    expect((await run.report()).awaiting).toEqual([awaiting[0]]);
    await run.answer('c', 'first');
    expect((await s.settle(run)).text.split(',').sort()).toEqual(['first', 'second']);
  });

  test('gives up its slot in a batch', async () => {
    s.model.play((request) => (toolResults(request).length > 0 ? [text('Done.')] : [toolCall('sign', {}, 'c')]));
    const batch = await s.client.startBatch('main', ['a', 'b'], { concurrency: 1 });
    expect((await batch.wait()).counts).toMatchObject({ waiting: 2 });
    for await (const { id } of batch.reports()) await s.client.get(id).answer('c', 'ok');
    await until(async () => (await batch.progress()).counts.completed === 2);
  });
});

describe('a request that expires', () => {
  test.each([
    ['an external call', 'main', calling('ring'), /No answer came in time/],
    ["a sub-agent's external call", 'main', delegating('ring'), /No answer came in time/],
    ['an approval', 'hasty', calling('refund', { usd: 1 }), /Nobody decided/],
    ["a sub-agent's approval, by the top agent's timeout", 'hasty', delegating('refund', { usd: 1 }), /Nobody decided/],
  ])('%s says that nobody decided', async (_name, agent, script, result) => {
    const run = await s.start(script, { agent });
    expect((await untilCompleted(run)).steps[0].calls[0].result).toMatch(result);
    expect(refunds).toEqual([]);
  });

  test('is on record, and takes no later decision', async () => {
    const run = await s.start(calling('refund', { usd: 1 }), { agent: 'hasty' });
    expect((await untilCompleted(run)).steps[0].calls[0].decisions).toMatchObject([{ approved: false, expired: true }]);
    await expect(run.approve('c')).rejects.toMatchObject({ code: 'AlreadyDecided', message: /expired/ });
  });
});

describe('an edited approval', () => {
  test('must fit the schema, runs as edited, and the model and the report say so', async () => {
    const run = await s.start(calling('refund', { usd: 90 }));
    await s.settle(run, 'waiting');
    await expect(run.approve('c', { input: { usd: 101 } })).rejects.toMatchObject({ code: 'InvalidInput' });
    await expect(run.approve('c', { input: { usd: 9, notfy: false } })).rejects.toThrow(/notfy/);
    await expect(run.answer('c', 'yes')).rejects.toThrow(/needs approve or reject/);
    await run.approve('c', { input: { usd: 13 } });
    const { approvals } = await s.settle(run, 'waiting');
    expect(approvals).toMatchObject([
      { callId: 'c#2', input: { usd: 90 }, problem: expect.stringContaining('Not 13') },
    ]);
    await run.approve('c#2', { input: { usd: 37 } });
    expect((await s.settle(run)).steps[0].calls[0]).toMatchObject({ input: { usd: 90 }, approvedInput: { usd: 37 } });
    expect([refunds, s.results()]).toEqual([[37], [expect.stringMatching(/changed .*"usd":37[^]*refunded/)]]);
  });

  test('reaches a sub-agent', async () => {
    const run = await s.start(delegating('refund', { usd: 90 }));
    await s.settle(run, 'waiting');
    await expect(run.approve('c', { input: { usd: 'all' } })).rejects.toMatchObject({ code: 'InvalidInput' });
    await run.approve('c', { input: { usd: 5 } });
    expect([(await s.settle(run)).text, refunds]).toEqual([expect.stringContaining('"usd":5'), [5]]);
  });
});

test('a message wakes a sleeping run', async () => {
  const run = await s.start(calling('sleep', { seconds: 3600 }));
  await until(async () => (await run.holdups()).some(({ type }) => type === 'sleep'));
  await run.send('Now.');
  expect((await s.settle(run)).steps).toMatchObject([
    { calls: [{ result: expect.stringMatching(/^Woken/) }] },
    { messages: ['Now.'] },
  ]);
});
