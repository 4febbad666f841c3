// The providers' real packages, against servers on loopback that answer as their APIs are documented to.
import { createGoogleGenerativeAI } from '@ai-sdk/google';
import { createOpenAI } from '@ai-sdk/openai';
import { z } from 'zod';
import { fromAiSdk } from '../../src/ai-sdk.js';
import { content, defineAgent, defineTool } from '../../src/index.js';
import { startStack } from '../support/stack.js';
import { frames, refuse, startChatServer } from './openai/chat-server.js';

const chat = await startChatServer();
const settings = { baseURL: chat.baseURL, apiKey: 'mine' };
const PIXEL = 'R0lGODlhAQABAAAAACwAAAAAAQABAAACAkQBADs=';
const look = defineTool({
  name: 'look',
  description: 'Looks.',
  inputSchema: z.object({ id: z.string(), zoom: z.number().optional() }),
  run: ({ id }) =>
    content([
      { type: 'text', text: `Saw ${id}` },
      { type: 'image', source: { type: 'base64', media_type: 'image/gif', data: PIXEL } },
    ]),
});
const prices = { input: 1000, output: 1000, cacheRead: 0 };
const gpt = defineAgent({ name: 'gpt', client: fromAiSdk(createOpenAI(settings)('gpt-6-sol')), prices, tools: [look] });
const geminiClient = fromAiSdk(createGoogleGenerativeAI(settings)('gemini-3-pro'));
const gemini = defineAgent({ name: 'gemini', client: geminiClient, prices, tools: [look] });
const typed = defineAgent({ ...gemini, name: 'typed', tools: [], output: z.object({ team: z.string() }) });

let s;
beforeAll(async () => (s = await startStack([gpt, gemini, typed])));
afterAll(() => s.close().finally(() => chat.close()));

async function run(agent, replies, options) {
  const toReply = (reply) => (response) =>
    Array.isArray(reply)
      ? response.writeHead(200, { 'content-type': 'text/event-stream' }).end(frames(reply))
      : reply(response);
  Object.assign(chat, { replies: replies.map(toReply), requests: [] });
  return (await s.client.start(agent, 'go', options)).wait();
}

describe("OpenAI's Responses API", () => {
  const usage = { input_tokens: 100, input_tokens_details: { cached_tokens: 40 }, output_tokens: 10 };
  const item = (output_index, added, done, ...deltas) => [
    { type: 'response.output_item.added', output_index, item: added },
    ...deltas,
    { type: 'response.output_item.done', output_index, item: { ...added, ...done } },
  ];
  const respond = (...items) => [
    { type: 'response.created', response: { id: 'resp', created_at: 1, model: 'gpt-6-sol' } },
    ...items.flat(),
    { type: 'response.completed', response: { usage } },
  ];
  const say = (delta) =>
    item(
      0,
      { type: 'message', id: 'msg' },
      {},
      { type: 'response.output_text.delta', item_id: 'msg', output_index: 0, delta },
    );
  const call = { type: 'function_call', id: 'fc', call_id: 'call_1', name: 'look', arguments: '' };

  test('runs the loop with hidden reasoning, long integers and images, and stores nothing there', async () => {
    const first = respond(
      item(0, { type: 'reasoning', id: 'rs' }, { encrypted_content: 'SEALED' }),
      item(1, call, { arguments: '{"id":12345678901234567890}', status: 'completed' }),
    );
    const report = await run(gpt, [first, respond(say('Done.'))], { model: 'gpt-6-sol:low' });
    expect([report.text, report.steps[0].model, report.usage.usd]).toEqual(['Done.', 'gpt-6-sol', 0.14]);
    expect(chat.headers.at(-1)).toMatchObject({ path: '/v1/responses', authorization: 'Bearer mine' });
    expect(chat.requests[1]).toMatchObject({ store: false, reasoning: { effort: 'low' }, tools: [{ strict: false }] });
    expect(chat.requests[1].input.slice(1)).toMatchObject([
      { type: 'reasoning', encrypted_content: 'SEALED' },
      { type: 'function_call', call_id: 'call_1' },
      { type: 'function_call_output', output: expect.stringMatching(/^Saw 12345678901234567890/) },
      { role: 'user', content: [{ type: 'input_text' }, { type: 'input_image' }] },
    ]);
  });

  test('an overload and a stream that breaks off are tried again', async () => {
    const cut = respond(say('Half an')).slice(0, -1);
    expect((await run(gpt, [refuse(503, { message: 'Busy' }), cut, respond(say('Whole.'))])).text).toBe('Whole.');
  });

  test.each([
    [401, { message: 'Incorrect API key' }, 'Authentication'],
    [429, { message: 'You exceeded your quota', code: 'insufficient_quota' }, 'Billing'],
    [429, { message: 'Request too large: Limit 10, Requested 20.' }, 'BadRequest'],
  ])('%s %j fails the run', async (status, error, type) => {
    expect((await run(gpt, [refuse(status, error)])).error.type).toBe(type);
  });

  test("another model's name is refused, since the client would answer under it", async () => {
    const { error } = await run(gpt, [], { model: 'claude-haiku-5-5' });
    expect([error.message, chat.requests]).toEqual([expect.stringMatching(/reaches only gpt-6-sol/), []]);
  });
});

describe('Gemini', () => {
  const usageMetadata = { promptTokenCount: 100, candidatesTokenCount: 10, thoughtsTokenCount: 20 };
  const reply = (parts, finishReason = 'STOP') => [
    { candidates: [{ content: { role: 'model', parts }, finishReason }], usageMetadata },
  ];

  test('gets its signature back, and its thinking is paid for', async () => {
    const call = { functionCall: { name: 'look', args: { id: 'a' } }, thoughtSignature: 'SIGNED' };
    const report = await run(gemini, [reply([{ text: 'hm', thought: true }, call]), reply([{ text: 'Done.' }])]);
    expect([report.text, report.steps[0].thinking, report.usage.usd]).toEqual(['Done.', 'hm', 0.26]);
    expect(chat.requests[1].contents[1].parts.at(-1)).toMatchObject(call);
  });

  test.each([
    ['MALFORMED_FUNCTION_CALL', 'InvalidReply', 3],
    ['OTHER', 'InvalidReply', 3],
    ['RECITATION', 'Refusal', 1],
    ['MAX_TOKENS', 'OutputTruncated', 1],
  ])('%s is no answer', async (reason, type, requests) => {
    const { error, text } = await run(gemini, [reply([{ text: 'Half' }], reason)]);
    expect([error.type, text, chat.requests.length]).toEqual([type, undefined, requests]);
  });

  test('is held to a schema, or told it if it refuses that', async () => {
    const replies = [refuse(400, { code: 400, message: 'Invalid response schema' }), reply([{ text: '{"team":"a"}' }])];
    expect((await run(typed, replies)).output).toEqual({ team: 'a' });
    expect(chat.requests.map(({ generationConfig }) => generationConfig.responseMimeType)).toEqual([
      'application/json',
      undefined,
    ]);
    expect(JSON.stringify(chat.requests[1].systemInstruction)).toMatch(/team/);
  });
});

test.each([
  ['v2', 'stop', { inputTokens: 7, outputTokens: 1, totalTokens: 10 }, PIXEL],
  ['v4', { unified: 'stop' }, { inputTokens: { total: 7 }, outputTokens: { total: 3 } }, { type: 'data', data: PIXEL }],
])('version %s of the interface works too', async (specificationVersion, finishReason, usage, data) => {
  let given;
  async function doStream({ prompt }) {
    given = prompt[0].content[0];
    return {
      stream: ReadableStream.from([
        { type: 'text-delta', id: 't', delta: 'Hi' },
        { type: 'finish', finishReason, usage },
      ]),
    };
  }
  const { messages } = fromAiSdk({ specificationVersion, provider: 'other', modelId: 'm', doStream });
  const image = { type: 'image', source: { type: 'base64', media_type: 'image/gif', data: PIXEL } };
  const message = await messages
    .stream({ model: 'm', max_tokens: 9, messages: [{ role: 'user', content: [image] }] })
    .finalMessage();
  expect([message.stop_reason, message.usage, given.data]).toMatchObject([
    'end_turn',
    { input_tokens: 7, output_tokens: 3 },
    data,
  ]);
});
