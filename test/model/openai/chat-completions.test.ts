import { once } from 'node:events';
import { jest } from '@jest/globals';
import { UNPARSED_INPUT } from '../../../src/agent/tool.js';
import { openAICompatible } from '../../../src/model/openai/index.js';
import { text, toolCall } from '../../../src/testing/index.js';
import { delta, finish, frames, ollama, refuse, say, startChatServer, toStream } from './chat-server.js';

let chat, client;
beforeEach(async () => {
  chat = await startChatServer();
  client = openAICompatible({ baseURL: chat.baseURL, apiKey: 'mine' });
});
afterEach(() => chat.close());

const user = (content) => ({ role: 'user', content });
const stream = (params = {}, options = {}) =>
  client.messages.stream(
    { model: 'local', max_tokens: 500, messages: [user('Hi')], ...params },
    { maxRetries: 0, ...options },
  );
const ask = (params = {}, options = {}) => stream(params, options).finalMessage();
const replyTo = (...chunks) => ((chat.replies = [chunks]), ask());
const piece = (index, id, name, json) => delta({ tool_calls: [{ index, id, function: { name, arguments: json } }] });
const tools = [{ name: 'look', description: 'Looks', input_schema: { type: 'object' } }];
const image = { type: 'image', source: { type: 'base64', media_type: 'image/png', data: 'AA==' } };
const pdf = { type: 'document', source: { type: 'base64', media_type: 'application/pdf', data: 'AA==' } };

describe('requests', () => {
  test('carry the conversation, with attachments after the tool messages', async () => {
    const cache_control = { type: 'ephemeral' };
    const calls = [toolCall('look', { at: 1 }, 'a'), toolCall('look', {}, 'b')];
    const results = [
      { type: 'tool_result', tool_use_id: 'a', content: [text('A cat'), image] },
      { type: 'tool_result', tool_use_id: 'b', content: 'Too dark', is_error: true },
    ];
    const messages = [user([text('Hi')]), { role: 'assistant', content: calls }, user([...results, text('Hurry')])];
    await ask({
      system: [{ ...text('Be kind'), cache_control }],
      cache_control,
      messages,
      tools,
      seed: 1,
      stop_sequences: ['x'],
    });
    const imagePart = { type: 'image_url', image_url: { url: 'data:image/png;base64,AA==' } };
    const chatCall = (id, json) => ({ id, type: 'function', function: { name: 'look', arguments: json } });
    expect(chat.requests[0]).toEqual({
      model: 'local',
      messages: [
        { role: 'system', content: 'Be kind' },
        user('Hi'),
        { role: 'assistant', content: null, tool_calls: [chatCall('a', '{"at":1}'), chatCall('b', '{}')] },
        { role: 'tool', tool_call_id: 'a', content: 'A cat\n[The attachments follow.]' },
        { role: 'tool', tool_call_id: 'b', content: 'Error: Too dark' },
        user([text('Attached to the result of a:'), imagePart, text('Hurry')]),
      ],
      tools: [
        {
          type: 'function',
          function: { name: 'look', description: 'Looks', parameters: { type: 'object', properties: {} } },
        },
      ],
      max_tokens: 500,
      seed: 1,
      stop: ['x'],
      stream: true,
      stream_options: { include_usage: true },
    });
  });

  test("carry a user's documents by name, and say which cannot be sent", async () => {
    const notes = { type: 'document', source: { type: 'text', media_type: 'text/plain', data: 'Tea' }, title: 'a.txt' };
    const linked = { type: 'document', source: { type: 'url', url: 'https://example.com/b.pdf' }, title: 'b' };
    await ask({ messages: [user([image, { ...pdf, title: 'Bill' }, notes, linked])] });
    expect(chat.requests[0].messages[0].content).toMatchObject([
      { type: 'image_url' },
      { file: { filename: 'Bill.pdf' } },
      text('[Start of the document "a.txt"]\nTea\n[End of the document "a.txt"]'),
      text(expect.stringMatching(/document "b" is left out.*by its URL/)),
    ]);
  });

  test('enforce an output format only where that cannot stop a tool call', async () => {
    const schema = { type: 'object', required: ['total'] };
    const output_config = { format: { type: 'json_schema', schema } };
    await ask({ output_config, tools, tool_choice: { type: 'none' } });
    await ask({ output_config, tools });
    expect(chat.requests[0]).toMatchObject({ tool_choice: 'none', response_format: { json_schema: { schema } } });
    expect(chat.requests[1]).not.toHaveProperty('response_format');
    expect(chat.requests[1].messages[0].content).toContain(JSON.stringify(schema));
  });

  test("refuse Anthropic's server tools", async () => {
    const asked = ask({ tools: [{ type: 'web_search_20250305', name: 'web_search' }] });
    await expect(asked).rejects.toMatchObject({ status: 400, message: expect.stringContaining('Remove it') });
  });

  test('send the given key and nothing from the environment', async () => {
    const names = ['ANTHROPIC_API_KEY', 'ANTHROPIC_AUTH_TOKEN', 'OPENAI_API_KEY', 'OPENAI_ADMIN_KEY', 'OPENAI_ORG_ID'];
    const secrets = [...names, 'ANTHROPIC_CUSTOM_HEADERS', 'OPENAI_CUSTOM_HEADERS'].map((name) => [
      name,
      'x-key: secret',
    ]);
    await ask();
    Object.assign(process.env, Object.fromEntries(secrets));
    client = openAICompatible({ baseURL: chat.baseURL, headers: { 'x-team': 'blue' } });
    await ask().finally(() => secrets.forEach(([name]) => delete process.env[name]));
    expect(chat.headers).toMatchObject([
      { authorization: 'Bearer mine', path: '/v1/chat/completions' },
      { 'x-team': 'blue' },
    ]);
    expect(JSON.stringify(chat.headers[1])).not.toMatch(/secret|authorization/);
  });
});

describe('replies', () => {
  test.each(['reasoning_content', 'reasoning'])(
    'stream text and %s, which goes back where it came from',
    async (field) => {
      chat.replies = [[delta({ [field]: 'Hm' }), delta({ [field]: 'm', content: 'He' }), ...say('llo')]];
      const heard = [];
      const hear = (words) => heard.push(words);
      const { content } = await stream().on('thinking', hear).on('text', hear).finalMessage();
      expect(heard).toEqual(['Hm', 'm', 'He', 'llo']);
      await ask({ messages: [user('Hi'), { role: 'assistant', content }, user('More')] });
      expect(chat.requests[1].messages[1]).toEqual({ role: 'assistant', content: 'Hello', [field]: 'Hmm' });
    },
  );

  test.each([
    [
      'interleaved',
      [piece(0, 'a', 'f', '{"n"'), piece(1, 'b', 'f', '{"n"'), piece(0, null, null, ':1}'), piece(1, '', '', ':2}')],
    ],
    ['under one index', [piece(0, 'a', 'f', '{"n":1}'), piece(0, 'b', 'f', '{"n":2}')]],
    [
      'with no index or id',
      [
        piece(undefined, undefined, 'f', '{"n":1}'),
        piece(undefined, undefined, 'f', '{"n":'),
        piece(undefined, undefined, undefined, '2}'),
      ],
    ],
    ['with one id', [piece(0, 'a', 'f', '{"n":1}'), piece(1, 'a', 'f', '{"n":2}')]],
    [
      'named in every piece',
      [piece(0, 'f:0', 'f', '{"n":'), piece(0, 'f:0', 'f', '1}'), piece(1, 'f:1', 'f', { n: 2 })],
    ],
  ])('put together two calls %s, though the server says "stop"', async (_, pieces) => {
    const { content, stop_reason } = await replyTo(...pieces, finish('stop'));
    const id = expect.stringMatching(/^[\w-]+$/);
    expect(content).toEqual([toolCall('f', { n: 1 }, id), toolCall('f', { n: 2 }, id)]);
    expect(content[0].id).not.toBe(content[1].id);
    expect(stop_reason).toBe('tool_use');
  });

  test.each([
    ['', {}],
    ['{"a": 1', { [UNPARSED_INPUT]: '{"a": 1' }],
    ['[1]', { [UNPARSED_INPUT]: '[1]' }],
  ])('read the arguments %j, and send them back as valid JSON', async (json, input) => {
    const { content } = await replyTo(piece(0, 'a', 'f', json), finish('tool_calls'));
    expect(content[0].input).toEqual(input);
    await ask({ messages: [{ role: 'assistant', content }] });
    expect(JSON.parse(chat.requests[1].messages[0].tool_calls[0].function.arguments)).toEqual(input);
  });

  test.each([
    ['end_turn', say('Hello')],
    ['max_tokens', [piece(0, 'a', 'f', '{}'), finish('length')]],
    ['refusal', [piece(0, 'a', 'f', '{}'), finish('content_filter')]],
    ['refusal', [delta({ refusal: 'No' }), finish('stop')]],
  ])('stop with %s', async (reason, chunks) => {
    expect((await replyTo(...chunks)).stop_reason).toBe(reason);
  });

  test.each([
    [[]],
    [[piece(0, 'a', 'f', '{}')]],
    [[delta({ content: 'Hal' }), finish('error')]],
    [[delta({}), { error: { message: 'Out of memory' } }]],
  ])('fail as a server error when the stream is %j', async (chunks) => {
    await expect(replyTo(...chunks)).rejects.toMatchObject({ type: 'api_error' });
  });

  test('count cached tokens apart, and estimate when there is no count', async () => {
    const usage = { prompt_tokens: 100, completion_tokens: 7, prompt_tokens_details: { cached_tokens: 60 } };
    const counted = await replyTo(...say('Hello'), { choices: [], usage });
    expect(counted.usage).toMatchObject({ input_tokens: 40, cache_read_input_tokens: 60, output_tokens: 7 });
    chat.replies = [say('word '.repeat(100))];
    const estimated = await ask({ messages: [user('word '.repeat(1000))] });
    expect(estimated.usage.input_tokens).toBeGreaterThan(1000);
    expect(estimated.usage.output_tokens).toBeGreaterThan(100);
  });

  test.each(['APIUserAbortError', 'APIConnectionTimeoutError'])('hang up on %s', async (name) => {
    let closed = Promise.resolve('never asked');
    chat.replies = [
      (response) => (response.write(frames([delta({ content: 'Hal' })])), (closed = once(response, 'close'))),
    ];
    const cancel = new AbortController();
    const reading = stream({}, { signal: cancel.signal, streamIdleTimeout: 300 });
    if (name === 'APIUserAbortError') reading.on('text', () => cancel.abort());
    await expect(reading.finalMessage()).rejects.toMatchObject({ name });
    expect(await closed).toEqual([]);
  });
});

describe('errors', () => {
  test.each([
    [401, { message: 'Bad key' }, { status: 401, type: 'authentication_error', apiMessage: 'Bad key' }],
    [429, { message: 'You exceeded your current quota', code: 'insufficient_quota' }, { status: 402 }],
    [503, { message: 'Loading' }, { status: 503 }],
  ])('translate a %d', async (status, error, expected) => {
    chat.replies = [refuse(status, error)];
    await expect(ask()).rejects.toMatchObject(expected);
    expect(chat.requests).toHaveLength(1);
  });

  test.each([
    [
      'a web page',
      (response) => response.setHeader('content-type', 'text/html').end('<p>Hi</p>'),
      /text.html.*baseURL/,
    ],
    ['one JSON body', (response) => response.setHeader('content-type', 'application/json').end('{}'), /can stream/],
    ['events that are not JSON', (response) => response.end('data: hello\n\n'), /JSON/],
    [
      'a chunk of the wrong shape',
      [delta({ content: 'Hal' }), delta({ tool_calls: 7 })],
      /request to the provider failed/,
    ],
    ['a redirect to no URL', (response) => response.writeHead(307, { location: 'http://[' }).end(), /Invalid URL/],
    ['a refusal in the stream', [{ error: { message: 'No such field', type: 'invalid_request_error' } }], /No such/],
  ])('are final for %s', async (_, reply, message) => {
    chat.replies = [reply];
    await expect(ask()).rejects.toMatchObject({
      type: 'invalid_request_error',
      message: expect.stringMatching(message),
    });
  });

  test('are final for https:// to a server without TLS', async () => {
    client = openAICompatible({ baseURL: chat.baseURL.replace('http', 'https') });
    await expect(ask()).rejects.toMatchObject({ status: 400 });
  });

  test('may pass when the server is down, or the connection breaks in mid-reply', async () => {
    let drop = () => {};
    chat.replies = [
      (response) => (response.write(frames([delta({ content: 'Hal' })])), (drop = () => response.destroy())),
    ];
    await expect(
      stream()
        .on('text', () => drop())
        .finalMessage(),
    ).rejects.toMatchObject({ type: 'api_error' });
    chat.close();
    await expect(ask()).rejects.toMatchObject({ name: 'APIConnectionError' });
  });

  test('keep retry-after', async () => {
    chat.replies = [refuse(429, { message: 'Slow down' }, { 'retry-after': '7' })];
    expect((await ask().catch((error) => error)).headers.get('retry-after')).toBe('7');
  });

  test('report a dropped connection as one', async () => {
    chat.replies = [(response) => response.destroy()];
    await expect(ask()).rejects.toMatchObject({ name: 'APIConnectionError' });
  });

  test.each([
    [
      "This model's maximum context length is 8192 tokens. However, your messages resulted in 9000 tokens.",
      ': 9000 tokens > 8192 maximum',
    ],
    [
      'request (9000 tokens) exceeds the available context size (8192 tokens), try increasing it',
      ': 9000 tokens > 8192 maximum',
    ],
    ['Your input exceeds the context window of this model.', ''],
  ])('recognise the overflow "%s", in a stream too', async (message, sizes) => {
    for (const reply of [refuse(400, { message }), [{ error: { message } }]]) {
      chat.replies = [reply];
      await expect(ask()).rejects.toMatchObject({ status: 400, apiMessage: `prompt is too long${sizes}` });
    }
  });

  test('rename max_tokens for good where the server asks for it', async () => {
    const message =
      "Unsupported parameter: 'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead.";
    chat.replies = [refuse(400, { message }), say('Hello')];
    await ask();
    await ask();
    expect(chat.requests.map((request) => request.max_completion_tokens)).toEqual([undefined, 500, 500]);
  });

  test.each([
    'max_tokens is too large: 500. This model supports at most 400 completion tokens',
    "This model's maximum context length is 400 tokens. However, you requested 510 tokens (10 in the messages, 500 in the completion).",
  ])('leave the limit to a server that says "%s"', async (message) => {
    chat.replies = [refuse(400, { message }), say('Hello')];
    await ask();
    expect(chat.requests.map((request) => request.max_tokens)).toEqual([500, undefined]);
  });

  test('do without PDFs, then images, where they are refused', async () => {
    chat.replies = [
      refuse(400, { message: 'invalid message format' }),
      refuse(500, { message: 'image input is not supported' }),
      say('Hello'),
    ];
    await ask({ messages: [user([image, pdf])] });
    expect(chat.requests.map(({ messages }) => messages[0].content)).toMatchObject([
      [{ type: 'image_url' }, { type: 'file' }],
      [{ type: 'image_url' }, { type: 'text' }],
      expect.stringContaining('This image is left out'),
    ]);
  });
});

describe("each provider's rule", () => {
  const called = { role: 'assistant', content: [toolCall('look', {}, 'a'), toolCall('look', {}, 'b')] };
  const results = ['a', 'b'].map((tool_use_id) => ({ type: 'tool_result', tool_use_id, content: [image] }));
  const messages = [user('Hi'), called, user([...results, text('Hurry')])];

  test.each([
    [
      'OpenAI',
      { error: { message: "To use function tools, use /v1/responses or set reasoning_effort to 'none'." } },
      (body) => body.reasoning_effort === 'none',
    ],
    [
      'Gemini',
      [{ error: { code: 400, message: 'Function call is missing a thought_signature in functionCall parts.' } }],
      (body) => body.messages[1].tool_calls[0].extra_content?.google.thought_signature,
    ],
    [
      'DeepSeek',
      { error: { message: 'The `reasoning_content` in the thinking mode must be passed back to the API.' } },
      (body) => body.messages.every((message) => message.role !== 'assistant' || message.reasoning_content),
    ],
    [
      'Mistral',
      { object: 'error', message: "Unexpected role 'user' after role 'tool'", code: '3230' },
      (body) => body.messages.map(({ role }) => role).join() === 'user,assistant,tool,tool,assistant,user',
    ],
  ])('is learnt from one refusal by %s, and costs no attachment', async (_, error, isRight) => {
    const refusal = (response) => response.writeHead(400).end(JSON.stringify(error));
    chat.replies = [(response, body) => (isRight(body) ? toStream(say('Hello')) : refusal)(response)];
    await ask({ messages, tools });
    await ask({ messages, tools });
    expect(chat.requests).toHaveLength(3);
    expect(JSON.stringify(chat.requests[2])).toContain('image_url');
    chat.replies = [refusal];
    await expect(ask({ messages, tools })).rejects.toMatchObject({ status: 400 });
  });

  test('leaves the effort alone without tools, and for other models', async () => {
    chat.replies = [refuse(400, { message: 'Function tools with reasoning_effort are not supported' }), say('Hello')];
    const output_config = { effort: 'high' };
    for (const params of [{ tools }, {}, { tools, model: 'other' }]) await ask({ output_config, ...params });
    expect(chat.requests.map((body) => body.reasoning_effort)).toEqual(['high', 'none', 'high', 'high']);
  });

  test("gives a call's thought signature back, from another worker too", async () => {
    const extra_content = { google: { thought_signature: 'c2ln' } };
    const signed = delta({ tool_calls: [{ index: 0, extra_content }] });
    const { content } = await replyTo(piece(0, 'a', 'f', '{}'), signed, piece(1, 'b', 'f', '{}'), finish('stop'));
    client = openAICompatible({ baseURL: chat.baseURL });
    await ask({ messages: [user('Hi'), { role: 'assistant', content }] });
    expect(chat.requests[1].messages[1].tool_calls.map((call) => call.extra_content)).toEqual([
      extra_content,
      undefined,
    ]);
  });
});

test.each([
  ['\n<think>a < b</think>\n\n{"n":1}', 'a < b', '{"n":1}'],
  ['Let me see.\n</think>\n\nYes', 'Let me see.\n', 'Yes'],
  ['</think>Yes', '', 'Yes'],
  ['<think>Hm</think>End with </think>', 'Hm', 'End with </think>'],
  ['<think>Never closed <', 'Never closed <', ''],
  ...['Write <think>a</think>.', 'Use `</think>`.', 'A </think> ends it', '{"a":"b</think>"}', ' <thin', 'a </t'].map(
    (words) => [words, '', words],
  ),
])('tells thinking from text in %j, however it is split', async (words, thinking, answer) => {
  for (const pieces of [[words], words.split(''), words.match(/.{1,5}/gs)]) {
    const { content } = await replyTo(...pieces.map((content) => delta({ content })), finish('stop'));
    const all = (type) => content.map((block) => block[type] ?? '').join('');
    expect([all('thinking'), all('text')]).toEqual([thinking, answer]);
  }
});

test.each([
  ['text', (json) => JSON.stringify(json)],
  ['an object', (json) => json],
])('keeps every digit of arguments that come as %s', async (_, encode) => {
  const json = '{"id":9007199254740993,"note":"a \\"1\\"","n":-1.5e+3}';
  const body = frames([piece(0, 'a', 'f', 'JSON'), finish('stop')]).replace('"JSON"', encode(json));
  chat.replies = [(response) => response.end(body)];
  const heard = [];
  const { content } = await stream()
    .on('inputJson', (part) => heard.push(part))
    .finalMessage();
  expect(heard).toEqual([json]);
  expect(content[0].input).toMatchObject({ note: 'a "1"', n: -1500 });
});

test('sets no time limit of its own, before the first token or after', async () => {
  jest.useFakeTimers({ doNotFake: ['nextTick', 'setImmediate', 'queueMicrotask'] });
  try {
    const response = new Promise((resolve) => (chat.replies = [resolve]));
    const reading = stream();
    const reply = reading.finalMessage();
    await response;
    await jest.advanceTimersByTimeAsync(20 * 60_000);
    (await response).write(frames([delta({ content: 'Hel' })]));
    await reading.emitted('text');
    await jest.advanceTimersByTimeAsync(20 * 60_000);
    (await response).end(frames(say('lo')));
    expect((await reply).content).toEqual([text('Hello')]);
  } finally {
    jest.useRealTimers();
  }
});

describe('a prompt that the server may have cut', () => {
  const words = (bytes) => 'word '.repeat(bytes / 5);
  const talk = (...sizes) => sizes.map((bytes, n) => ({ role: n % 2 ? 'assistant' : 'user', content: words(bytes) }));
  const askOllama = (messages, options) => ((chat.replies = [ollama(() => say('Hello'), options)]), ask({ messages }));

  test.each([
    ['its one message is halved', talk(40_000), {}, 4096],
    ['only a short first message is dropped', talk(200, 8000, 8200), {}, 4096],
    ['nearly all is dropped', talk(16_000, 1000, 100), {}, 4096],
    ['the window is larger', talk(70_000, 100, 70_000), { window: 32_768 }, 32_768],
    ['a gateway hides that it is Ollama', talk(12_000, 100, 12_000), { system_fingerprint: null }, 4096],
  ])('is an overflow when %s', async (_, messages, options, window) => {
    await expect(askOllama(messages, options)).rejects.toMatchObject({
      type: 'invalid_request_error',
      message: expect.stringMatching(`prompt is too long: \\d+ tokens > ${window} maximum.*OLLAMA_CONTEXT_LENGTH`),
    });
  });

  test.each([
    ['just fits', talk(16_000), {}],
    ['meets a frugal tokeniser', talk(30_000), { bytesPerToken: 8 }],
  ])('is answered when it %s', async (_, messages, options) => {
    expect((await askOllama(messages, options)).stop_reason).toBe('end_turn');
  });

  test('is answered when the count leaves out what was cached', async () => {
    const counting = (prompt_tokens) => [
      ...say('Hello'),
      { usage: { prompt_tokens }, system_fingerprint: 'fp_ollama' },
    ];
    chat.replies = [counting(12), counting(9000)];
    expect((await ask({ messages: talk(40_000) })).stop_reason).toBe('end_turn');
  });

  test('is not tested where that could be dear', async () => {
    await askOllama(talk(100_000), { window: 1e6, bytesPerToken: 8, system_fingerprint: 'other' });
    expect(chat.requests).toHaveLength(1);
  });
});

test('gives the context window only when told it', async () => {
  expect(client.models).toBeUndefined();
  const { models } = openAICompatible({ baseURL: chat.baseURL, contextTokens: 8000 });
  expect(await models.retrieve('org/model:7b')).toMatchObject({ max_input_tokens: 8000, max_tokens: 2000 });
  expect(chat.requests).toEqual([]);
});

test.each([
  [{}, 'baseURL is missing'],
  [{ baseURL: 'localhost:11434' }, 'needs a baseURL'],
  [{ baseURL: 'http://127.0.0.1', contextTokens: 0 }, 'contextTokens'],
  [{ baseURL: 'http://127.0.0.1', apiKey: 'a\nb' }, 'one line'],
])('refuses %j', (options, message) => {
  expect(() => openAICompatible(options)).toThrow(message);
});

describe("providers' own ways", () => {
  test.each([
    ['function_call_filter: MALFORMED_FUNCTION_CALL', /^broken off/],
    ['something_new', /^broken off/],
    ['content_filter: RECITATION', /^refusal$/],
    ['STOP', /^end_turn$/],
  ])('the finish reason %s', async (reason, stop) => {
    expect((await replyTo(delta({ content: 'Half' }), finish(reason))).stop_reason).toMatch(stop);
  });

  test('a server without schemas is held to JSON, and told the schema', async () => {
    chat.replies = [refuse(400, { message: 'This response_format type is unavailable now' }), say('{}')];
    await ask({ output_config: { format: { type: 'json_schema', schema: { title: 'Team' } } } });
    expect(chat.requests[1].response_format).toEqual({ type: 'json_object' });
    expect(chat.requests[1].messages[0].content).toMatch(/Team/);
  });

  test('a request that is larger than the limit of a whole minute counts as too long', async () => {
    chat.replies = [
      refuse(429, { message: 'Request too large for o on tokens per min: Limit 30000, Requested 45000.' }),
    ];
    await expect(ask()).rejects.toMatchObject({ status: 400, message: expect.stringMatching(/45000 tokens > 30000/) });
  });

  test('a model that takes no tools here names the way out, and not the effort that we tried', async () => {
    chat.replies = [
      refuse(400, { message: 'Function tools with reasoning_effort are not supported' }),
      refuse(400, { message: "'reasoning_effort' does not support 'none' with this model" }),
    ];
    await expect(ask({ tools })).rejects.toThrow(/^(?![^]*'none')[^]*fromAiSdk/);
  });
});
