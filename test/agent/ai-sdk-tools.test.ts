import * as ai6 from 'ai';
import * as ai7 from 'ai7';
import { fromAiSdkTools } from '../../src/ai-sdk.js';
import { runCall } from '../../src/calls/call.js';
import { defineAgent, defineTool, z } from '../../src/index.js';
import { plainAttempt } from '../support/attempt.js';

const PNG = 'iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==';
const JSON_SCHEMA = { type: 'object', properties: { a: { type: 'number' } }, required: ['a'] };
const inputSchema = z.object({ a: z.number() });

/** Takes one call through the code that a worker runs. */
function call(tool, input = { a: 1 }, attempt = {}) {
  const { name, idempotent, external } = tool;
  const task = { id: 'c', name, input, step: 1, index: 0, room: 1e5, runKey: 'k', context: { user: 'ada' } };
  return runCall(
    { ...task, idempotent, external: !!external },
    [defineAgent({ name: 'shop', tools: [tool] })],
    plainAttempt({ fence: async () => {}, ...attempt }),
  );
}

describe.each([
  [6, ai6, 'experimental_context'],
  [7, ai7, 'context'],
])('a tool of the AI SDK %i', (version, ai, contextName) => {
  const adapt = (options = {}) =>
    fromAiSdkTools({ add: ai.tool({ inputSchema, execute: ({ a }) => ({ sum: a + 1 }), ...options }) })[0];
  const validate = (value) =>
    value.a > 0 ? { success: true, value } : { success: false, error: new Error('Too low') };

  test.each([
    ['zod', inputSchema],
    ['zodSchema()', ai.zodSchema(inputSchema)],
    ['jsonSchema()', ai.jsonSchema(JSON_SCHEMA)],
    ['jsonSchema() with validate', ai.jsonSchema(JSON_SCHEMA, { validate })],
    ['a lazy schema', () => ai.jsonSchema(JSON_SCHEMA)],
  ])('describes and checks its input with %s', async (_name, schema) => {
    const tool = adapt({ description: 'Adds.', inputSchema: schema });
    expect(tool.definition).toMatchObject({ name: 'add', description: 'Adds.', input_schema: JSON_SCHEMA });
    expect((await call(tool)).content).toBe('{"sum":2}');
    expect((await call(tool, { a: 'one' })).content).toMatch(/^Error: Invalid input for add/);
  });

  test("gets the call's id, a signal and the run's context", async () => {
    const execute = (_, options) => [options.toolCallId, options.abortSignal.aborted, options[contextName]];
    expect((await call(adapt({ execute }))).content).toBe('["c",false,{"user":"ada"}]');
  });

  test('keeps its rule for approval', async () => {
    const tool = adapt({ needsApproval: async ({ a }, options) => a > 5 && options[contextName].user === 'ada' });
    const outcomes = [await call(tool), await call(tool, { a: 9 }), await call(adapt({ needsApproval: true }))];
    expect(outcomes.map(({ type }) => type)).toEqual(['result', 'gated', 'gated']);
  });

  test('gives the last value of a generator', async () => {
    async function* execute() {
      yield* ['loading', 'ready'];
    }
    expect((await call(adapt({ execute }))).content).toBe('ready');
  });

  const image =
    version === 6
      ? { type: 'image-data', data: PNG, mediaType: 'image/png' }
      : { type: 'file', data: { type: 'data', data: PNG }, mediaType: 'image/png' };
  test.each([
    [{ type: 'text', value: 'Two.' }, { content: 'Two.' }],
    [{ type: 'json', value: [2] }, { content: '[2]' }],
    [
      { type: 'error-text', value: 'No.' },
      { content: 'Error: No.', isError: true },
    ],
    [
      { type: 'content', value: [{ type: 'text', text: 'See.' }, image] },
      { content: [{ text: 'See.' }, { type: 'image', source: { data: PNG } }] },
    ],
  ])('gives what toModelOutput makes (%#)', async (output, result) => {
    expect(await call(adapt({ toModelOutput: () => output }))).toMatchObject(result);
  });

  test('is external without execute, and may be dynamic', async () => {
    const [dynamic] = fromAiSdkTools({ any: ai.dynamicTool({ inputSchema, execute: () => 'ran' }) });
    expect([(await call(adapt({ execute: undefined }))).type, (await call(dynamic)).content]).toEqual([
      'awaiting',
      'ran',
    ]);
  });

  test('is not tried again after a throw', async () => {
    const outcome = await call(adapt({ execute: () => Promise.reject(new Error('Lost.')) }));
    expect(outcome).toMatchObject({ type: 'result', content: 'Error: Lost.' });
  });

  test('takes our options by a spread', async () => {
    const tool = defineTool({ ...adapt(), idempotent: true, untrusted: true });
    expect([tool.idempotent, tool.untrusted, (await call(tool)).content]).toEqual([true, true, '{"sum":2}']);
  });

  test('that is given as it is gets an error that names fromAiSdkTools', () => {
    const add = ai.tool({ inputSchema, execute: () => 2 });
    for (const tools of [{ add }, [add]])
      expect(() => defineAgent({ name: 'a', tools })).toThrow(/fromAiSdkTools\(\) from longhaul\/ai-sdk/);
  });
});

test.each([
  [{ search: { type: 'provider', id: 'a.search', inputSchema } }, /search is a provider's own tool/],
  [{ add: { inputSchema: ai7.jsonSchema(Promise.resolve(JSON_SCHEMA)) } }, /schema of add is a promise/],
  [{ add: { parameters: inputSchema } }, /tools\.add must be a tool/],
  [[{ inputSchema }], /tools must be/],
])('fromAiSdkTools says why it refuses (%#)', (tools, message) => {
  expect(() => fromAiSdkTools(tools)).toThrow(message);
});

describe('a Standard Schema', () => {
  const standard = {
    version: 1,
    vendor: 'own',
    validate: async ({ a }) =>
      a > 0 ? { value: { a: a * 2 } } : { issues: [{ message: 'Too low', path: [{ key: 'a' }] }] },
    jsonSchema: { input: ({ target }) => ({ $schema: target, ...JSON_SCHEMA }) },
  };
  const define = (schema) => defineTool({ name: 'add', description: 'Adds.', inputSchema: schema, run: ({ a }) => a });

  test.each([
    ['an object', { '~standard': standard }],
    ['a function', Object.assign(() => {}, { '~standard': standard })],
  ])('that is %s describes, checks and converts the input', async (_name, schema) => {
    const tool = define(schema);
    expect([tool.definition.input_schema, (await call(tool)).content]).toEqual([JSON_SCHEMA, '2']);
    expect((await call(tool, { a: 0 })).content).toMatch(/Invalid input for add:\n.*Too low\n.*at a/);
  });

  test('that gives no JSON Schema is refused', () => {
    expect(() => define({ '~standard': { ...standard, jsonSchema: undefined } })).toThrow(/cannot give a JSON Schema/);
  });
});
