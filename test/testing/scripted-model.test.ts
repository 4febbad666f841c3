import Anthropic from '@anthropic-ai/sdk';
import {
  apiError,
  sequence,
  startScriptedModel,
  text,
  textOf,
  thinking,
  toolCall,
  toolResults,
} from '../../src/testing/index.js';

let model;
beforeEach(async () => (model = await startScriptedModel(sequence(), { contextTokens: 5000 })));
afterEach(() => model.close());

const user = (content) => ({ role: 'user', content });
const assistant = (...content) => ({ role: 'assistant', content });
const result = (id, fields = {}) => ({ type: 'tool_result', tool_use_id: id, content: 'ok', ...fields });
const tool = (schema = {}, fields = {}) => ({ name: 'look', input_schema: { type: 'object', ...schema }, ...fields });
const image = (data, media_type = 'image/png') => ({ type: 'image', source: { type: 'base64', media_type, data } });
const afterCall = (...content) => ({ messages: [user('Hi'), assistant(toolCall('look', {}, 'a')), user(content)] });

const client = () => new Anthropic({ baseURL: model.url, apiKey: 'test', maxRetries: 0 });
const request = (fields) => ({ model: 'claude-sonnet-5-6', max_tokens: 100, messages: [user('Hi')], ...fields });
const stream = (fields = {}, options = {}) => client().messages.stream(request(fields), options);
const ask = (fields = {}, options = {}) => stream(fields, options).finalMessage();

test('plays a sequence, then says "done", and records the requests', async () => {
  const blocks = [text('Let me look 👀 '.repeat(90)), toolCall('look', { at: 'سلام' }, 'a')];
  model.play(sequence(blocks));
  expect(await ask()).toMatchObject({ content: blocks, stop_reason: 'tool_use' });
  const second = await client().messages.create(request(afterCall(result('a'))));
  expect([textOf(second.content), second.stop_reason]).toEqual(['done', 'end_turn']);
  expect(model.requests.map(toolResults)).toEqual([[], [result('a')]]);
  model.play(sequence([text('again')]));
  expect(textOf((await ask()).content)).toBe('again');
  expect(model.requests).toHaveLength(1);
});

test('a reply sets its own stop reason and usage, or is an HTTP error', async () => {
  const more = { headers: { 'retry-after': '7' }, details: { error_code: 'ramp_limit_exceeded' } };
  const cutOff = { content: [], stop_reason: 'max_tokens', usage: { input_tokens: 9, output_tokens: 8 } };
  model.play(sequence(cutOff, apiError(429, 'rate_limit_error', 'Slow down', more)));
  expect(await ask()).toMatchObject(cutOff);
  const error = await ask().catch((thrown) => thrown);
  expect([error.status, error.errorCode, error.headers.get('retry-after')]).toEqual([429, 'ramp_limit_exceeded', '7']);
});

test.each([
  ['cut', { message: expect.stringContaining('stream ended') }],
  ['reset', { name: 'APIConnectionError' }],
  ['overloaded', { type: 'overloaded_error', status: undefined }],
  ['stall', { name: 'APIConnectionTimeoutError' }],
])('the fault %s breaks the stream', async (fault, error) => {
  model.play(() => ({ content: [text('partial')], fault }));
  await expect(ask({}, fault === 'stall' ? { streamIdleTimeout: 200 } : {})).rejects.toMatchObject(error);
});

test('counts a stream as open until its reader leaves', async () => {
  model.play(() => ({ content: [text('partial')], fault: 'stall' }));
  const reading = stream();
  await reading.emitted('text');
  expect(model.openStreams).toBe(1);
  reading.abort();
  await expect(reading.done()).rejects.toThrow('aborted');
  while (model.openStreams > 0) await new Promise((resolve) => setTimeout(resolve, 10));
});

const marked = { ...text('x'), cache_control: { type: 'ephemeral' } };

test.each([
  ['without `tool_result`', afterCall(text('no answer'))],
  ['without `tool_result`', afterCall(text('first'), result('a'))],
  ['unexpected `tool_use_id`', afterCall(result('a'), result('b'))],
  ['a single result', afterCall(result('a'), result('a'))],
  ['cannot be empty if `is_error`', afterCall(result('a', { is_error: true, content: '' }))],
  ['must be type `text`', afterCall(result('a', { is_error: true, content: [image('AA==')] }))],
  ['content.0.content.0.text: text content blocks must be non-empty', afterCall(result('a', { content: [text('')] }))],
  ['content.0.mine: Extra inputs', afterCall(result('a', { mine: 1 }))],
  ['title: Extra inputs', { messages: [user([{ ...image('AA=='), title: 'a' }])] }],
  ['application/pdf', { messages: [user([{ ...image('AA=='), type: 'document' }])] }],
  ['media_type', { messages: [user([image('AA==', 'image/svg+xml')])] }],
  ['must be unique', { messages: [user('Hi'), assistant(toolCall('x', {}, 'a'), toolCall('x', {}, 'a')), user('Go')] }],
  ['should match pattern', { messages: [user('Hi'), assistant(toolCall('x', {}, 'a:1'))] }],
  ['should be an object', { messages: [user('Hi'), assistant(toolCall('x', []))] }],
  ['non-whitespace', { messages: [user([text(' ')])] }],
  ['non-empty content', { messages: [user([])] }],
  ['surrogate', { messages: [user('👀'.slice(0, 1))] }],
  ['prefill', { messages: [user('Hi'), assistant(text('Well'))] }],
  ['cannot be `thinking`', { messages: [user('Hi'), assistant({ ...thinking(), signature: 's' }), user('Go')] }],
  ['a system message', { messages: [{ role: 'system', content: 'Be brief' }, user('Hi')] }],
  ['Found 5', { system: [marked, marked, marked, marked], cache_control: marked.cache_control }],
  ['names must be unique', { tools: [tool(), tool()] }],
  ['tools.0.name', { tools: [tool({}, { name: 'a.b' })] }],
  ["should be 'object'", { tools: [tool({ type: 'string' })] }],
  ['top level', { tools: [tool({ anyOf: [{}] })] }],
  ['Property keys', { tools: [tool({ properties: { 'a b': {} } })] }],
  ['draft 2020-12', { tools: [tool({ properties: { a: { items: [{}] } } })] }],
  ['not supported for this model', { tool_choice: { type: 'any' } }],
  ['temperature: Extra inputs', { temperature: 0 }],
  ['prompt is too long', { messages: [user('x'.repeat(21_000))] }],
])('refuses with "%s"', async (message, fields) => {
  await expect(ask(fields)).rejects.toMatchObject({ status: 400 });
  expect(model.refusals).toEqual([expect.stringContaining(message)]);
  expect(model.requests).toEqual([]);
});

test('accepts a large image, and text that only spells a surrogate', async () => {
  await ask({ messages: [user([image('A'.repeat(400_000)), text(String.raw`\ud83d`)])] });
  expect(model.requests).toHaveLength(1);
});

test('binds thinking to the system prompt, the tools and the messages before it', async () => {
  model.play(sequence([thinking('Hmm'), text('Hello')]));
  const prefix = { system: 'Be kind', tools: [tool()] };
  const [thought, answer] = (await ask(prefix)).content;
  const goOn = (fields, first = user('Hi'), block = thought) =>
    ask({ ...prefix, messages: [first, assistant(block, answer), user('More')], ...fields });

  await goOn({ max_tokens: 5 }, user([{ ...marked, text: 'Hi' }]));
  await expect(goOn({ system: 'Be rude' })).rejects.toThrow('messages.1.content.0: Invalid `signature`');
  await expect(goOn({ tools: [] })).rejects.toThrow('different conversation');
  await expect(goOn({}, user('Bye'))).rejects.toThrow('different conversation');
  await expect(goOn({}, user('Hi'), { ...thought, thinking: '' })).rejects.toThrow('cannot be modified');
});

test('reports a script that throws', async () => {
  model.play(() => Promise.reject(new Error('typo')));
  await expect(ask()).rejects.toMatchObject({ status: 400 });
  expect(model.refusals).toEqual(['The script failed: typo']);
});

test('gives its context window through the Models API', async () => {
  expect(await client().models.retrieve('any')).toMatchObject({ max_input_tokens: 5000 });
});

test('can skip the rules and keep only the latest requests', async () => {
  await model.close();
  model = await startScriptedModel((_, index) => [text(`${index}`)], { strict: false, keepRequests: 1 });
  await ask({ temperature: 0 });
  expect(textOf((await ask({ temperature: 1 })).content)).toBe('1');
  expect(model.requests).toMatchObject([{ temperature: 1 }]);
});

describe('deferred tools', () => {
  const deferred = tool({}, { name: 'rare', description: 'word '.repeat(800), defer_loading: true });
  const tools = [tool(), deferred];
  const found = (...content) => ({ tools, ...afterCall(result('a', { content })) });
  const reference = (tool_name) => ({ type: 'tool_reference', tool_name });

  test('count as input once for each reference', async () => {
    const counts = [];
    for (const fields of [{ tools }, found(reference('rare')), found(reference('rare'), reference('rare'))])
      counts.push(Math.round((await ask(fields)).usage.input_tokens / 1000));
    expect(counts).toEqual([0, 1, 2]);
  });

  test.each([
    [{ tools: [deferred] }, /At least one tool/],
    [{ tools: [tool(), { ...deferred, cache_control: { type: 'ephemeral' } }] }, /cannot have both/],
    [found(reference('gone')), /'gone' not found/],
    [found(reference('rare'), text('Here')), /cannot be mixed/],
  ])('are refused as the API refuses them (%#)', (fields, message) => expect(ask(fields)).rejects.toThrow(message));
});
