import { once } from 'node:events';
import { createServer } from 'node:http';
import Anthropic from '@anthropic-ai/sdk';
import { z } from 'zod';
import { defineAgent } from '../../src/index.js';
import { TryAgain } from '../../src/log/attempt.js';
import { buildTranscript } from '../../src/log/transcript.js';
import { adaptToPlatform } from '../../src/model/clients.js';
import { describeAgent, describeModel } from '../../src/model/spec.js';
import { Pacer } from '../../src/model/pacer.js';
import { askModel, summarise } from '../../src/model/step.js';
import { apiError, sequence, startScriptedModel, text, textOf, toolCall } from '../../src/testing/index.js';
import { plainAttempt } from '../support/attempt.js';
import { puppet } from '../support/tools.js';

const look = puppet('look');
const plain = defineAgent({ name: 'plain', tools: [look] });
const typed = (output) => defineAgent({ name: 'typed', tools: [look], output });

let model;
beforeAll(async () => (model = await startScriptedModel(sequence())));
afterAll(() => model.close());

/** One step of a run that `frozen` opened, as `agent` takes it today. */
function step(reply, { agent = plain, frozen = agent, ask = askModel, log = [], client = {}, attempt = {} } = {}) {
  model.play(sequence(reply));
  const limits = { context: 1e6, output: 64_000 };
  const spec = describeAgent(frozen, frozen.tools, { limits });
  const transcript = buildTranscript([{ type: 'begun', input: { prompt: 'go' } }, { type: 'opened', spec }, ...log]);
  const anthropic = new Anthropic({ baseURL: model.url, apiKey: 'scripted', ...client });
  return ask(transcript, agent, plainAttempt({ client: anthropic, pacer: new Pacer(1), ...attempt }));
}

/** A step whose reply is one call with this text as its input. */
async function stepWithInput(partial_json) {
  const events = [
    { type: 'message_start', message: { content: [], usage: { input_tokens: 10, output_tokens: 1 } } },
    { type: 'content_block_start', index: 0, content_block: toolCall('look') },
    { type: 'content_block_delta', index: 0, delta: { type: 'input_json_delta', partial_json } },
    { type: 'content_block_stop', index: 0 },
    { type: 'message_delta', delta: { stop_reason: 'tool_use' }, usage: { output_tokens: 30_000 } },
    { type: 'message_stop' },
  ];
  const body = events.map((event) => `event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`).join('');
  const server = createServer((_request, response) => response.end(body));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const client = { baseURL: `http://127.0.0.1:${server.address().port}` };
  return step([], { client }).finally(() => server.close().closeAllConnections());
}

const replied = (content, more = {}) => ({
  type: 'reply',
  step: 1,
  heard: 1,
  content,
  stop: 'calls',
  tokens: 9,
  ...more,
});
const resulted = (content) => ({ type: 'result', step: 1, index: 0, id: 'c', content });
const afterOneCall = (content = 'seen', more = {}) => [replied([toolCall('look', {}, 'c')], more), resulted(content)];

describe('money', () => {
  test('a stream that breaks inside a tool input is paid for, input included', async () => {
    const outcome = await step({ content: [toolCall('look', { tag: 'word '.repeat(24_000) })], fault: 'overloaded' });
    expect(outcome).toMatchObject({ type: 'wasted', outage: { failures: 1, reason: 'Overloaded' } });
    expect(outcome.spend.usd).toBeGreaterThan(0.3);
  });

  test.each([
    ['is not JSON', '{"tag": oops}'],
    ['was cut short', '{"tag": "hal'],
    ['is nested 3,000 deep', `{"a":${'['.repeat(3000)}${']'.repeat(3000)}}`],
  ])('a tool input that %s is paid for, and gets few tries', async (_name, json) => {
    const { type, error, spend } = await stepWithInput(json);
    expect([type, error.type, spend.usd > 0]).toEqual(['discarded', 'InvalidReply', true]);
  });

  test('the cost of a request in flight is in the checkpoint, and the next attempt logs it', async () => {
    const [stop, checkpoint] = [new AbortController(), {}];
    const publish = () => stop.abort();
    const reply = { content: [text('Never ends')], fault: 'stall', usage: { input_tokens: 150_000 } };
    await expect(step(reply, { attempt: { checkpoint, signal: stop.signal, publish } })).rejects.toThrow(/abort/);
    const { type, spend } = await step([], { attempt: { checkpoint } });
    expect([type, spend.inputTokens, model.requestCount]).toEqual(['wasted', 150_000, 0]);
  });

  test('a refused request costs nothing, and waits as long as the API asks', async () => {
    const checkpoint = {};
    const busy = apiError(429, 'rate_limit_error', 'Slow down', { headers: { 'retry-after': '30' } });
    const error = await step(busy, { attempt: { checkpoint } }).catch((thrown) => thrown);
    expect([error instanceof TryAgain, Math.round(error.delayMs / 1e4), checkpoint.ifCutOff]).toEqual([
      true,
      3,
      undefined,
    ]);
  });

  test('usage that is summed over the rounds of a server tool is not the size of the context', async () => {
    const search = { type: 'server_tool_use', id: 'srvtoolu_1', name: 'web_search', input: { query: 'q' } };
    const found = { type: 'web_search_tool_result', tool_use_id: 'srvtoolu_1', content: [] };
    const { tokens, spend } = await step({
      content: [search, found, text('Found.')],
      usage: { input_tokens: 200_000 },
    });
    expect([tokens < 1000, spend.inputTokens]).toEqual([true, 200_000]);
  });
});

describe('errors', () => {
  test('an outage ends the run after a day', async () => {
    const outage = (hours) => ({ checkpoint: { outage: { failures: 9, since: Date.now() - hours * 3_600_000 } } });
    const busy = apiError(529, 'overloaded_error', 'Overloaded');
    await expect(step(busy, { attempt: outage(23) })).rejects.toThrow(TryAgain);
    expect(await step(busy, { attempt: outage(25) })).toMatchObject({ final: true, error: { type: 'Unavailable' } });
  });

  test('a key in curly quotes fails at once, and is not repeated in the message', async () => {
    const { final, error } = await step([], { client: { apiKey: '“sk-ant-quoted”' } });
    expect([final, error.type, error.message.includes('sk-ant')]).toEqual([true, 'Authentication', false]);
  });

  test("a bug in the client's fetch is not taken for an outage", async () => {
    const outcome = await step([], { client: { fetch: () => Promise.reject(new TypeError('x is not a function')) } });
    expect(outcome).toMatchObject({ type: 'discarded', error: { message: expect.stringMatching(/not a function/) } });
  });

  test('an expired container is dropped', async () => {
    const log = afterOneCall('seen', { container: 'box' });
    const retired = await step(apiError(400, 'invalid_request_error', 'Container box has expired.'), { log });
    await step([text('On.')], { log: [...log, retired] });
    expect([retired.type, model.requests[0].container]).toEqual(['retired', undefined]);
  });

  test('a new image is retired in whatever words it is refused', async () => {
    const log = afterOneCall([{ type: 'image', source: { type: 'base64', media_type: 'image/png', data: 'AAAA' } }]);
    const outcome = await step(apiError(400, 'invalid_request_error', 'Could not process the request.'), { log });
    expect(outcome).toMatchObject({ type: 'retired', media: [{ step: 1, index: 0, block: 0 }] });
  });
});

test('an integer past 2^53 keeps its digits', async () => {
  const { content } = await stepWithInput(
    '{"id":9007199254740993,"n":9007199254740991,"x":1e3,"s":"12345678901234567890"}',
  );
  expect(content[0].input).toEqual({ id: '9007199254740993', n: 9007199254740991, x: 1000, s: '12345678901234567890' });
});

describe('typed answers', () => {
  const Section = z.object({
    title: z.string(),
    get parts() {
      return z.array(Section);
    },
  });
  test.each([
    ['a record', z.object({ totals: z.record(z.string(), z.number()) }), { totals: { tea: 3 } }],
    ['a loose object', z.looseObject({}), { any: 1 }],
    ['a tuple', z.object({ at: z.tuple([z.number(), z.string()]) }), { at: [1, 'a'] }],
    ['any value', z.object({ value: z.unknown() }), { value: [{}] }],
    ['recursion', Section, { title: 'a', parts: [{ title: 'b', parts: [] }] }],
  ])('%s, which the format cannot express, goes into the system prompt', async (_name, schema, answer) => {
    const { output } = await step([text(JSON.stringify(answer))], { agent: typed(schema) });
    const [{ output_config, system }] = model.requests;
    expect([output, output_config, textOf(system)]).toEqual([
      answer,
      undefined,
      expect.stringContaining('"type":"object"'),
    ]);
  });

  test.each([
    '```json\n{"note":"a"}\n```',
    'Here it is:\n```\n{"note":"a"}\n```\nDone.',
    '<think>Easy {really}.</think>\n{"note":"a"}',
    '<think>```json\n{"note":"draft"}\n```</think>{"note":"a"}',
    '\n{"note":"a","ignored":"```json\\n{}\\n```"}',
  ])('%j is read', async (answer) => {
    expect((await step([text(answer)], { agent: typed(z.object({ note: z.string() })) })).output).toEqual({
      note: 'a',
    });
  });

  test('a run keeps the schema that it started with', async () => {
    const agents = { frozen: typed(z.object({ first: z.string() })), agent: typed(z.object({ second: z.string() })) };
    expect((await step([text('{"first":"x"}')], agents)).output).toEqual({ first: 'x' });
    expect((await step([text('{"second":"x"}')], agents)).stop).toBe('invalid');
  });

  test.each([
    [
      'a field of the answer',
      z.object({ id: z.string().max(4), note: z.string() }),
      [text('{"id":"x","note":"So far."}')],
    ],
    ['a call', z.object({ urgent: z.boolean() }), [toolCall('submit_summary', { summary: 'So far.' })]],
  ])('a summary comes in %s, so that the cached prefix stays', async (_name, schema, reply) => {
    const prefix = ({ system, tools, output_config, tool_choice }) => ({ system, tools, output_config, tool_choice });
    const options = { agent: typed(schema), log: afterOneCall() };
    await step([], options);
    const before = prefix(model.requests[0]);
    expect((await step(reply, { ...options, ask: summarise })).text).toBe('So far.');
    expect(prefix(model.requests[0])).toEqual(before);
  });

  test('an answer in place of the summary is not taken for one, and the next try asks for plain text', async () => {
    const options = { agent: typed(z.object({ urgent: z.boolean() })), log: afterOneCall(), ask: summarise };
    const discarded = await step([text('{"urgent":true}')], options);
    const summary = await step([text('So far.')], { ...options, log: [...options.log, discarded] });
    expect([discarded.type, summary.text, model.requests[0].output_config]).toEqual([
      'discarded',
      'So far.',
      undefined,
    ]);
  });
});

test('Bedrock gets the mark for its cache on the last block, and a regional endpoint costs a tenth more', () => {
  const cache_control = { type: 'ephemeral' };
  const client = { awsRegion: 'eu-west-1' };
  expect(
    adaptToPlatform({ cache_control, messages: [{ role: 'user', content: [text('a'), text('b')] }] }, client),
  ).toEqual({
    messages: [{ role: 'user', content: [text('a'), { ...text('b'), cache_control }] }],
  });
  const priceOf = (scope) =>
    describeModel({ model: `${scope}.anthropic.claude-sonnet-5-6`, client }, {}, {}).prices.output;
  expect([priceOf('global'), priceOf('eu')]).toEqual([10, 11]);
});

test('Bedrock is asked for a schema in words where it has no format, and Haiku is summarised before its price rises', () => {
  const output_config = { effort: 'low', format: { type: 'json_schema', schema: { title: 'Team' } } };
  const adapt = (model) => adaptToPlatform({ model, output_config, messages: [] }, { awsRegion: 'eu-west-1' });
  expect(adapt('anthropic.claude-sonnet-4-6').output_config).toEqual(output_config);
  expect(adapt('anthropic.claude-sonnet-5-6')).toMatchObject({ system: [text(expect.stringContaining('Team'))] });
  expect(adapt('anthropic.claude-sonnet-5-6').output_config).toEqual({ effort: 'low' });
  expect(describeModel({ model: 'claude-haiku-5-5' }, {}, {}).compactAtTokens).toBeLessThan(100_000);
});
