import { betaMemoryTool } from '@anthropic-ai/sdk/helpers/beta/memory';
import { z } from 'zod';
import { z as z3 } from 'zod/v3';
import { agentsByName } from '../../src/agent/agent.js';
import { defineAgent, defineTool, mcpServer, subagent } from '../../src/index.js';
import { findPrices } from '../../src/log/prices.js';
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
  [{ inputSchema: z.object({ when: z.date() }) }, /"tool".*"when".*z.coerce.date/],
  [{ inputSchema: z.object({ rows: z.array(z.object({ id: z.bigint() })) }) }, /"rows.id".*z.coerce.bigint/],
  [{ inputSchema: z3.object({}) }, /zod 3.*zod 4/],
  [{ inputSchema: z.object({ who: z3.string() }) }, /zod 3.*zod 4/],
  [{ timeout: 'soon' }, /"tool".*soon/],
  [{ needApproval: true }, /"tool".*"needApproval".*"needsApproval"/],
  [{ needsApproval: 'yes' }, /needsApproval must be true or false, or a function/],
  [{ idempotent: 'false' }, /idempotent must be true or false, or 'byKey'/],
  [{ inputSchema: undefined, parameters: z.object({}) }, /"parameters".*"inputSchema"/],
  [{ run: undefined, execute: () => 'ok' }, /"execute".*"run"/],
  [{ retry: { attempts: 1 } }, /"retry.attempts".*"retry.maximumAttempts"/],
  [{ external: { timeOut: '1h' } }, /"external.timeOut".*"external.timeout"/],
  [{ context: { user: z.string() } }, /context must be a schema of zod 4/],
])('a bad tool is refused at its definition: %#', (bad, message) => {
  expect(() => defineTool({ ...options, ...bad })).toThrow(message);
});

test.each([
  [{ tools: [defineTool(options), defineTool(options)] }, /two of its tools are named "tool"/],
  [{ tools: [sleep] }, /tools\[0\] is not a tool/],
  [{ tools: [options] }, /tools\[0\] is not a tool/],
  [{ output: z3.object({}) }, /output.*zod 3/],
  [{ output: z.object({ due: z.date() }) }, /output.*"due"/],
  [{ tools: [{ type: 'bash_20250124', name: 'bash' }] }, /bash_20250124.*does not run.*runCommand/],
  [{ tools: [{ type: 'text_editor_20250728', name: 'str_replace_based_edit_tool' }] }, /does not run.*writeFile/],
  [{ tools: [{ type: 'memory_20250818', name: 'memory' }] }, /does not run.*memory\({ dir }\)/],
  [{ tools: [{ type: 'browser_toolset_20260801' }] }, /does not run.*mcpServer/],
  [{ tools: [{ type: 'wait_20261101', name: 'wait' }] }, /does not run.*sleep/],
  [{ params: { messages: [] } }, /params cannot set "messages"/],
  [{ budget: { usd: 0 } }, /above 0/],
  [{ budget: { dollars: 5 } }, /"budget.dollars".*"budget.usd"/],
  [{ budget: 5 }, /budget must be an object, as in { usd, steps }/],
  [{ instructions: 'Never pay.' }, /"instructions".*"system"/],
  [{ temperature: 0 }, /"temperature".*"params"/],
  [{ tools: { pay: defineTool(options) } }, /tools must be an array/],
  [{ prices: { input: 1, output: 1, cachedRead: 1 } }, /"prices.cacheRead"/],
  [{ tools: [{ ...sleep(), needApproval: true }] }, /"tools\[0\].needApproval".*"tools\[0\].needsApproval"/],
  [{ tools: [{ ...sleep(), idempotent: 'false' }] }, /tools\[0\].idempotent must be true or false/],
  [{ tools: [{ ...mcpServer({ name: 'a', command: 'a' }), needsApproval: true }] }, /"tools\[0\].needsApproval"/],
  [{ tools: [{ ...betaMemoryTool({}), needsApproval: true }] }, /takes no needsApproval.*defineTool/],
  [{ tools: [{ type: 'function', function: { name: 'pay' } }] }, /tools\[0\] is not a tool/],
  [{ stuck: { failAfter: 3 } }, /"stuck.failAt"/],
  [{ onEnd: 'https://example.com' }, /onEnd must be a function/],
  [{ model: 'llama', budget: { usd: 5 } }, /price of llama is unknown/],
])('a bad agent is refused at its definition: %#', (bad, message) => {
  expect(() => defineAgent({ name: 'agent', ...bad })).toThrow(message);
});

test('an agent that is spread into another keeps all its tools, unless they are replaced', () => {
  const search = { type: 'web_search_20250305', name: 'web_search' };
  const base = defineAgent({ name: 'base', tools: [sleep(), search], verify: () => true });
  const { verify: _verify, ...unverified } = defineAgent({ ...base, name: 'copy' });
  const copy = defineAgent(unverified);
  expect(copy).toMatchObject({ name: 'copy', tools: base.tools, serverTools: [search], verify: undefined });
  expect(defineAgent({ ...base, tools: [] })).toMatchObject({ tools: [], serverTools: [] });
  expect(() => defineAgent({ ...base, instructions: 'Be brief.' })).toThrow(/"instructions"/);
});

test('a tool that is spread into another keeps its options', () => {
  const base = defineTool({ ...options, idempotent: 'byKey', timeout: '5s', retry: { initialInterval: '7s' } });
  const copy = defineTool({ ...base, name: 'copy', needsApproval: true });
  expect(copy).toMatchObject({ definition: { name: 'copy' }, isKeyed: true, timeoutMs: 5000, retry: base.retry });
  expect(copy.needsApproval({}, {})).toBe(true);
});

test('a copy that skips the factories is checked too', () => {
  const agent = defineAgent({ name: 'agent', tools: [{ ...sleep(), needsApproval: true }] });
  expect(agent.tools[0].needsApproval({}, {})).toBe(true);
  expect(agentsByName([{ ...agent, model: 'other' }]).size).toBe(1);
  expect(() => agentsByName([{ ...agent, instructions: 'Never pay.' }])).toThrow(/"instructions".*"system"/);
});

test('a schema that coerces takes dates and big integers as text', async () => {
  const tool = defineTool({ ...options, inputSchema: z.object({ at: z.coerce.date(), id: z.coerce.bigint() }) });
  expect(tool.definition.input_schema.properties).toMatchObject({ at: { type: 'string' }, id: { type: 'string' } });
  const parsed = await tool.parse({ at: '2030-01-02T00:00:00Z', id: '9007199254740993' });
  expect([parsed.at.getUTCFullYear(), String(parsed.id)]).toEqual([2030, '9007199254740993']);
});

test("Anthropic's client tools are taken once they are runnable, and its server tools as they are", () => {
  const bash = { type: 'bash_20250124', name: 'bash', parse: (input) => input, run: () => 'ok' };
  const sandbox = { type: 'code_execution_20250825', name: 'code_execution' };
  const { tools, serverTools } = defineAgent({ name: 'agent', tools: [bash, betaMemoryTool({}), sandbox] });
  expect(tools.map(({ definition }) => definition.type)).toEqual(['bash_20250124', 'memory_20250818']);
  expect(serverTools).toEqual([sandbox]);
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
  expect(names.map((name) => findPrices(name)?.input)).toEqual([1, 4, 5, undefined]);
});
