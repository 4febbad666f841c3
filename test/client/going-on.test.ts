import { defineAgent } from '../../src/index.js';
import { apiError, sequence, text, thinking, toolCall } from '../../src/testing/index.js';
import { startStack, until } from '../support/stack.js';
import { puppet, triesOf } from '../support/tools.js';

const tools = [puppet('look', { idempotent: true }), puppet('charge')];
const agents = [defineAgent({ name: 'main', system: 'First wording.', tools })];
const BAD_KEY = apiError(401, 'authentication_error', 'Bad key');

let s;
beforeAll(async () => (s = await startStack(agents)));
afterAll(() => s.close());

async function failedAfterTwoSteps(tag) {
  const step = (n) => [thinking(), toolCall('charge', { tag: `${tag} ${n}` }, `call_${n}`)];
  const run = await s.start(sequence(step(1), step(2), BAD_KEY));
  await s.settle(run, 'failed');
  s.model.play(sequence());
  return run;
}

const thinkingBlocks = () => JSON.stringify(s.model.requests.at(-1).messages).match(/"signature"/g)?.length ?? 0;

test('resuming several times at once starts one execution, which repeats nothing', async () => {
  const run = await failedAfterTwoSteps('resume');
  await Promise.all([1, 2, 3].map(() => s.client.get(run.id).resume()));
  expect((await s.settle(run)).steps).toHaveLength(3);
  expect([s.model.requestCount, thinkingBlocks(), triesOf('resume 2').length, await run.resume()]).toEqual([
    1,
    2,
    1,
    false,
  ]);
  await until(async () => (await s.client.list({ status: 'completed' })).some(({ id }) => id === run.id));
  expect(await s.client.list({ status: 'failed' })).toEqual([]);
});

test('a deploy leaves a run in flight as it was, and resume picks it up', async () => {
  const run = await s.start(
    sequence([thinking(), text('One.')], [thinking(), toolCall('charge', { tag: 'gone' })], BAD_KEY),
    { chat: true },
  );
  await s.settle(run, 'waiting');
  await s.deploy([defineAgent({ name: 'main', system: 'Second wording.', tools: [tools[0]] })]);
  await run.send('More.');
  await s.settle(run, 'failed');
  expect([s.model.requests[2].system[0].text, thinkingBlocks(), s.results()]).toEqual([
    'First wording.',
    2,
    [expect.stringMatching(/no longer available/)],
  ]);
  await run.resume();
  await s.settle(run, 'waiting');
  expect([s.model.requests[3].system[0].text, thinkingBlocks()]).toEqual(['Second wording.', 0]);
  await s.deploy();
});

test('a run whose resume failed before it began can be resumed again', async () => {
  const run = await failedAfterTwoSteps('twice');
  await s.stopWorkers();
  await run.send('Still there?');
  await s.temporal.workflow.getHandle(run.id).terminate();
  await s.addWorker();
  await run.resume();
  expect((await s.settle(run)).steps[2].messages).toEqual(['Still there?']);
  expect(s.results()).toEqual(['twice 1 ok', 'twice 2 ok']);
});

test('request() gives exactly what the model was sent', async () => {
  const run = await s.start(sequence([thinking(), toolCall('look', { tag: 'a' })], [text('One.')]));
  await s.settle(run);
  await run.send('Two?');
  await s.settle(run);
  const sent = s.model.requests.map(({ stream: _stream, ...request }) => request);
  expect(await Promise.all([1, 2, 3].map((step) => run.request(step)))).toEqual(sent);
  await expect(run.request(9)).rejects.toThrow(/no request for step 9/);
});

describe('a fork', () => {
  test('starts after its step with its edits, at no cost, and leaves the original alone', async () => {
    const run = await failedAfterTwoSteps('fork');
    const before = await run.report();
    s.model.play(sequence({ content: [text('Other.')], usage: { input_tokens: 5, output_tokens: 1 } }));
    const fork = await run.fork({
      step: 1,
      results: { call_1: 'edited' },
      prompt: 'Try this.',
      model: 'claude-opus-5-6',
    });
    expect(await s.settle(fork)).toMatchObject({
      usage: { inputTokens: 5 },
      steps: [{ calls: [{ result: 'edited' }] }, { messages: ['Try this.'] }],
    });
    expect([s.model.requests[0].model, s.results()]).toEqual(['claude-opus-5-6', ['edited']]);
    expect(await run.report()).toEqual(before);
  });

  test('asks before a side effect, unless it is live', async () => {
    const run = await failedAfterTwoSteps('guard');
    const script = sequence([toolCall('look', { tag: 'free' }), toolCall('charge', { tag: 'guarded' })]);
    s.model.play(script);
    expect((await s.settle(await run.fork({ step: 2 }), 'waiting')).approvals).toMatchObject([
      { tool: 'charge', reason: 'fork' },
    ]);
    s.model.play(script);
    await s.settle(await run.fork({ step: 2, live: true }));
    expect(triesOf('guarded')).toHaveLength(1);
  });

  test('at step 0 has only the prompt, which it may replace', async () => {
    const run = await failedAfterTwoSteps('zero');
    await run.send('Later.');
    await s.settle(run);
    for (const prompt of [undefined, 'Instead.']) {
      await s.settle(await run.fork({ step: 0, prompt }));
      expect(s.model.requests.at(-1).messages).toEqual([{ role: 'user', content: [text(prompt ?? 'go')] }]);
    }
  });

  test('refuses a step or a call that the run lacks', async () => {
    const run = await failedAfterTwoSteps('refuse');
    await expect(run.fork({ step: 3 })).rejects.toThrow(/0 to 2/);
    await expect(run.fork({ step: 1, results: { call_2: 'x' } })).rejects.toThrow(/call_2/);
  });
});

test('an execution outlives the deletion of its predecessor', async () => {
  const run = await failedAfterTwoSteps('kept');
  const { runId } = await s.temporal.workflow.getHandle(run.id).describe();
  await run.resume();
  await s.settle(run);
  await s.temporal.workflowService.deleteWorkflowExecution({
    namespace: 'default',
    workflowExecution: { workflowId: run.id, runId },
  });
  await until(
    () =>
      s.temporal.workflow
        .getHandle(run.id, runId)
        .describe()
        .then(
          () => false,
          () => true,
        ),
    100,
  );
  await s.deploy();
  const fresh = s.client.get(run.id);
  await fresh.send('Again.');
  expect((await s.settle(fresh)).steps).toHaveLength(4);
  expect(s.results()).toEqual(['kept 1 ok', 'kept 2 ok']);
});
