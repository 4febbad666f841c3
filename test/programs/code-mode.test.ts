import { z } from 'zod';
import { agentsByName } from '../../src/agent/agent.js';
import { defineAgent, defineTool, subagent } from '../../src/index.js';
import { codeMode, sleep, webSearch } from '../../src/tools/index.js';

const signatures = (...tools) => codeMode({ tools }).definition.description.split('declare const tools: ')[1];
const tool = (inputSchema, more) =>
  defineTool({ name: 'find', description: 'Finds.', inputSchema, run: () => 1, ...more });

test('the description has each signature, with comments and result types', () => {
  const find = tool(
    z.object({
      id: z.int().describe('Its */ number.'),
      kind: z.enum(['a', 'b']).default('a'),
      'x-y': z.string().nullable(),
    }),
    { outputSchema: z.array(z.object({ at: z.date(), tags: z.record(z.string(), z.boolean()) })) },
  );
  const judge = defineAgent({ name: 'the-judge', description: 'Judges.', output: z.object({ ok: z.literal(true) }) });
  expect(signatures(find, subagent(judge)).split('\n')).toEqual([
    '{',
    '/** Finds. */',
    'find(input: { /** Its * / number. */ id: number; /** @default "a" */ kind?: "a" | "b"; "x-y": string | null }): ' +
      'Promise<Array<{ /** @format "date-time" */ at: string; tags: Record<string, boolean> }>>;',
    '/** Judges. */',
    expect.stringMatching(/^"the-judge"\(input: .* prompt: string }\): Promise<{ ok: true }>;$/),
    '};',
  ]);
});

test('a schema that refers to itself ends', () => {
  const node = z.object({ name: z.string(), next: z.lazy(() => node).optional() });
  expect(signatures(tool(node))).toMatch(/next\?: { name: string; next\?: .*unknown/);
});

test('agents that share one have a program each, under a name that fits', () => {
  const shared = codeMode({ tools: [sleep()] });
  const agents = ['a', 'b'.repeat(64)].map((name) => defineAgent({ name, tools: [shared] }));
  expect([...agentsByName(agents).keys()].map(({ length }) => length)).toEqual([1, 'a-run_code'.length, 64, 64]);
});

test.each([
  [[], /is empty/],
  [[webSearch()], /runs at Anthropic/],
  [[sleep(), sleep()], /^codeMode\(\): two of its tools/],
  [[codeMode({ tools: [sleep()] })], /cannot run another/],
])('tools that no program could call are refused', (tools, message) => {
  expect(() => codeMode({ tools })).toThrow(message);
});
