import { z } from 'zod';
import { agentsByName } from '../../src/agents/agent.js';
import { pricesOf } from '../../src/core/prices.js';
import { defineAgent, defineTool, subagent } from '../../src/index.js';
import { sleep } from '../../src/tools/index.js';

const options = { name: 'tool', description: 'A tool.', inputSchema: z.object({}), run: () => 'ok' };

test("the model sees a zod schema's input side, and the tool its output side", async () => {
  const inputSchema = z.object({
    city: z
      .string()
      .describe('Where')
      .transform((city) => city.length),
    unit: z.enum(['c', 'f']).default('c'),
  });
  const tool = defineTool({ ...options, inputSchema });
  expect(tool.definition.input_schema).toMatchObject({
    required: ['city'],
    properties: { city: { type: 'string', description: 'Where' } },
  });
  expect(await tool.parse({ city: 'Oslo' })).toEqual({ city: 4, unit: 'c' });
});

test.each([
  [{ name: 'has space' }, /"has space".*letters/],
  [{ description: undefined }, /"tool".*description/],
  [{ inputSchema: z.string() }, /"tool".*root must be an object/],
  [{ inputSchema: z.union([z.object({ a: z.string() }), z.object({})]) }, /"tool".*root must be an object/],
  [{ inputSchema: z.object({ 'two words': z.string() }) }, /"tool".*"two words"/],
  [{ inputSchema: z.object({ when: z.date() }) }, /"tool".*Date/],
  [{ timeout: 'soon' }, /"tool".*soon/],
])('a bad tool is refused at its definition: %#', (bad, message) => {
  expect(() => defineTool({ ...options, ...bad })).toThrow(message);
});

test.each([
  [{ tools: [defineTool(options), defineTool(options)] }, /two of its tools are named "tool"/],
  [{ tools: [sleep] }, /tools\[0\] is not a tool/],
  [{ tools: [options] }, /tools\[0\] is not a tool/],
  [{ params: { messages: [] } }, /params cannot set "messages"/],
  [{ budget: { usd: 0 } }, /above 0/],
  [{ budget: { dollars: 5 } }, /dollars/],
  [{ model: 'llama', budget: { usd: 5 } }, /price of llama is unknown/],
])('a bad agent is refused at its definition: %#', (bad, message) => {
  expect(() => defineAgent({ name: 'agent', ...bad })).toThrow(message);
});

test('a sub-agent may be shared, but two agents may not share a name', () => {
  const shared = defineAgent({ name: 'shared' });
  const parent = defineAgent({ name: 'parent', tools: [subagent(shared)] });
  expect([...agentsByName([parent, shared]).keys()]).toEqual(['parent', 'shared']);
  expect(() => agentsByName([parent, defineAgent({ name: 'shared' })])).toThrow(/two agents/);
});

test("a model's price is found under its dated and cloud names, and never a sibling's", () => {
  const names = [
    'claude-haiku-4-5-20251001',
    'us.anthropic.claude-opus-5-6-v1:0',
    'claude-opus-5@20260101',
    'claude-opus-5-9',
  ];
  expect(names.map((name) => pricesOf(name)?.input)).toEqual([1, 4, 5, undefined]);
});
