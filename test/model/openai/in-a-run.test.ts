import { z } from 'zod';
import { defineAgent, defineTool } from '../../../src/index.js';
import { openAICompatible } from '../../../src/model/openai/index.js';
import { startStack } from '../../support/stack.js';
import { delta, finish, ollama, refuse, say, startChatServer } from './chat-server.js';

const double = defineTool({
  name: 'double',
  description: 'Doubles',
  inputSchema: z.object({ n: z.number() }),
  run: ({ n }) => n * 2,
});
const rows = defineTool({
  name: 'rows',
  description: 'Lists',
  inputSchema: z.object({}),
  run: () => 'row '.repeat(6000),
});
const calling = (json) => [
  delta({ reasoning: 'Hmm', content: '\n\n' }),
  delta({ tool_calls: [{ index: 0, id: 'call_0', function: { name: 'double', arguments: json } }] }),
  finish('stop'),
];

let chat, stack;
beforeAll(async () => {
  chat = await startChatServer();
  const client = openAICompatible({ baseURL: chat.baseURL, contextTokens: 32_000 });
  const output = z.object({ answer: z.number() });
  stack = await startStack([
    defineAgent({ name: 'local', model: 'qwen3:8b', client, tools: [double], output }),
    defineAgent({ name: 'small', model: 'small', client, tools: [rows], prices: { input: 0, output: 0 } }),
  ]);
});
afterAll(async () => {
  chat.close();
  await stack.close();
});

test('a run gets past bad arguments, a cut stream and a busy server to a typed answer', async () => {
  const [cut, busy] = [calling('{"n":1}').slice(0, -1), refuse(429, { message: 'Busy' }, { 'retry-after-ms': '10' })];
  chat.replies = [calling('{"n":'), cut, busy, calling('{"n":21}'), say('{"answer":42}')];
  const report = await stack.settle(await stack.client.start('local', 'Double 21'));
  expect(report.output).toEqual({ answer: 42 });
  expect(report.steps.flatMap((step) => step.calls)).toMatchObject([{ isError: true }, { result: '42' }]);
  expect(chat.requests.at(-1).messages.slice(-2)).toMatchObject([
    { role: 'assistant', reasoning: 'Hmm', tool_calls: [{ id: expect.stringContaining('call_0') }] },
    { role: 'tool', content: '42' },
  ]);
  expect(stack.model.requests).toEqual([]);
});

test('a run whose prompt is cut goes on from a summary, or fails with the remedy', async () => {
  const answer = (read) => {
    const seen = JSON.stringify(read);
    if (!seen.includes('Count the rows')) return say('What was the question?');
    if (seen.includes('<summary_request>')) return say('There are 6000.');
    if (seen.includes('<summary>')) return say('Easy.\n</think>\n6000');
    return [delta({ tool_calls: [{ id: 'a', function: { name: 'rows' } }] }), finish('tool_calls')];
  };
  chat.replies = [ollama(answer)];
  expect(await stack.settle(await stack.client.start('small', 'Count the rows'))).toMatchObject({ text: '6000' });
  const { error } = await stack.settle(await stack.client.start('small', 'word '.repeat(5000)), 'failed');
  expect(error.message).toContain('OLLAMA_CONTEXT_LENGTH');
});
