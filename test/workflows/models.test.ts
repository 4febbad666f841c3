import { z } from 'zod';
import { describeRun } from '../../src/cli/report-view.js';
import { defineAgent } from '../../src/index.js';
import { openAICompatible } from '../../src/model/openai/index.js';
import { apiError, replayAgent, text, textOf, thinking, toolCall, toolResults } from '../../src/testing/index.js';
import { say, startChatServer } from '../model/openai/chat-server.js';
import { startStack, until } from '../support/stack.js';
import { DOLLAR, puppet, triesOf } from '../support/tools.js';

const [HAIKU, SONNET, OPUS] = ['claude-haiku-5-5', 'claude-sonnet-5-6', 'claude-opus-5-6'];
const chat = await startChatServer();
const tools = [puppet('pay'), puppet('look', { idempotent: true })];
const climber = defineAgent({
  name: 'climber',
  model: HAIKU,
  escalate: [{ model: SONNET }, { model: OPUS, params: { output_config: { effort: 'high' } } }],
  tools,
  stuck: { warnAt: 2, failAt: 3 },
  maxVerifications: 1,
  compactAtTokens: 150_000,
  verify: (answer) => answer.text === 'right',
});
const typed = defineAgent({
  name: 'typed',
  model: HAIKU,
  compactAtTokens: 150_000,
  escalate: [{ model: SONNET }],
  output: z.object({ n: z.int() }),
});
const other = {
  model: 'local',
  client: openAICompatible({ baseURL: chat.baseURL, contextTokens: 8000 }),
  prices: { input: 0, output: 0 },
};
const steady = defineAgent({ name: 'steady', tools, fallback: [{ model: OPUS }, other] });

let s;
beforeAll(async () => (s = await startStack([climber, typed, steady])));
afterAll(() => s.close().finally(() => chat.close()));

const modelsOf = ({ steps }) => steps.map(({ model }) => model);
const priced = (...content) => ({ content, usage: DOLLAR });
const rightOn = (model) => (request) => priced(text(request.model === model ? 'right' : 'wrong'));
const thinks = (request) => JSON.stringify(request.messages).includes('"thinking"');
const away = apiError(529, 'overloaded_error', 'Overloaded', { headers: { 'retry-after': '60' } });
const empty = apiError(400, 'invalid_request_error', 'Your credit balance is too low');

describe('escalation', () => {
  test('hands on a refused answer with no call repeated, prices each reply, and ends with the turn', async () => {
    const script = (request) =>
      toolResults(request).length > 0 ? rightOn(OPUS)(request) : priced(thinking('hm'), toolCall('pay', { tag: 'up' }));
    const run = await s.start(script);
    const report = await s.settle(run);
    expect([modelsOf(report), report.usage.usd, triesOf('up').length]).toEqual([[HAIKU, HAIKU, SONNET, OPUS], 3.1, 1]);
    expect(s.model.requests.map(thinks)).toEqual([false, true, false, false]);
    expect(s.model.requests.at(-1).output_config).toEqual({ effort: 'high' });
    expect(describeRun(report)).toMatch(`${SONNET} takes over, because verify refused an answer.`);
    expect(await run.request(3)).toMatchObject({ model: SONNET, messages: s.model.requests[2].messages });

    await replayAgent(climber, run.export());
    const changed = defineAgent({ ...climber, escalate: [{ model: OPUS }] });
    await expect(replayAgent(changed, run.export())).rejects.toThrow(/step 3, in model/);

    s.model.play(rightOn(SONNET));
    expect(modelsOf(await s.settle(await run.fork({ step: 2 }))).slice(2)).toEqual([SONNET]);
    s.model.play(rightOn(HAIKU));
    await run.send('And now?');
    expect(modelsOf(await s.settle(run)).at(-1)).toBe(HAIKU);
  });

  test('ends at the last model', async () => {
    const report = await s.run(rightOn('none'), { status: 'failed' });
    expect([modelsOf(report), report.error.type]).toEqual([[HAIKU, SONNET, OPUS], 'Unverified']);
  });

  test('follows a run that goes in circles, whose count then starts again', async () => {
    const script = (request, index) => (index < 3 ? [toolCall('look', { tag: 'round' })] : rightOn(SONNET)(request));
    expect(modelsOf(await s.run(script))).toEqual([HAIKU, HAIKU, SONNET, SONNET]);
  });

  test('follows an answer that does not fit, keeps the format, and works in message batches', async () => {
    const isHard = (request) => textOf(request.messages[0].content) === 'hard' && request.model === HAIKU;
    s.model.play((request) => priced(text(isHard(request) ? 'no JSON' : '{"n":1}')));
    const batch = await s.client.startBatch(typed, ['easy', 'hard'], { deadline: '8h' });
    const { usd, counts } = await batch.wait();
    expect([usd, counts.completed]).toEqual([0.55, 2]);
    expect(s.model.requests.at(-1)).toMatchObject({
      model: SONNET,
      output_config: { format: { type: 'json_schema' } },
    });
    expect(await batch.triage()).toMatchObject({
      switches: [{ model: SONNET, cause: 'invalid', runs: 1 }],
      costs: [
        { model: SONNET, usd: 0.5 },
        { model: HAIKU, usd: 0.05 },
      ],
    });
  });

  test('is off for a model that the user names, which may have an effort', async () => {
    const report = await s.run(rightOn(OPUS), { model: `${SONNET}:low`, status: 'failed' });
    expect([modelsOf(report), s.model.requests[0].output_config]).toEqual([[SONNET], { effort: 'low' }]);
  });
});

describe('fallback', () => {
  // A new worker knows of no outage.
  beforeEach(() => s.deploy());

  test('takes over in an outage, spares later runs the wait, and gives way afterwards', async () => {
    const script = ({ model }) => (model === SONNET ? apiError(529, 'overloaded_error', 'Busy') : priced(text('ok')));
    const run = await s.start(script, { agent: steady, chat: true });
    const { steps, usage } = await s.settle(run, 'waiting');
    expect([steps[0].model, steps[0].switched, usage.usd]).toEqual([
      OPUS,
      expect.stringMatching(/unavailable: .*Busy/),
      2,
    ]);
    await s.run(script, { agent: steady });
    expect(s.model.requests.map(({ model }) => model)).toEqual([OPUS]);

    await s.deploy();
    s.model.play(() => [text('back')]);
    await run.send('Again');
    await until(async () => (await run.report()).text === 'back');
    expect(modelsOf(await run.report())).toEqual([OPUS, SONNET]);
  });

  test("goes on to another provider when the account is empty, and summarises for that one's window", async () => {
    const large = { content: [thinking('hm'), toolCall('look', { tag: 'a' })], usage: { input_tokens: 7000 } };
    chat.replies = [say('The summary.'), say('From afar.')];
    const report = await s.run((_, index) => (index === 0 ? large : empty), { agent: steady });
    expect([modelsOf(report), report.text]).toEqual([[SONNET, 'local'], 'From afar.']);
    expect(JSON.stringify(chat.requests.at(-1))).toMatch(/The summary/);
  });

  test('fails the run when every account is empty', async () => {
    chat.replies = [(response) => response.writeHead(402).end('No credit')];
    expect((await s.run(() => empty, { agent: steady, status: 'failed' })).error.type).toBe('Billing');
  });

  test('does not follow a bad request or a rate limit', async () => {
    const limited = apiError(429, 'rate_limit_error', 'Slow down', { headers: { 'retry-after': '11' } });
    const script = (_, index) => (index === 0 ? limited : apiError(400, 'invalid_request_error', 'top_k: no'));
    const report = await (await s.start(script, { agent: steady })).wait();
    expect([report.error.type, s.model.requests.map(({ model }) => model)]).toEqual(['BadRequest', [SONNET, SONNET]]);
  });

  test('is not used for a named model, though a name from the list has its client', async () => {
    chat.replies = [say('Named.')];
    expect((await s.run(() => away, { agent: steady, model: 'local' })).text).toBe('Named.');
    expect(s.model.requestCount).toBe(0);
  });
});

test.each([
  [{ fallback: [{ model: 'unheard-of' }] }, /price of unheard-of is unknown/],
  [{ escalate: [{ model: OPUS, maxToken: 1 }] }, /"escalate\[0\].maxTokens"/],
  [{ escalate: [{ model: OPUS, params: { model: 'x' } }] }, /params cannot set "model"/],
])('a wrong entry is refused (%#)', (options, message) => {
  expect(() => defineAgent({ name: 'wrong', ...options })).toThrow(message);
});
