import { spawnSync } from 'node:child_process';
import { z } from 'zod';
import { defineAgent, defineTool } from '../../src/index.js';
import { runAgent, text, toolCall } from '../../src/testing/index.js';

test('the types of an answer and of a context are those of their JSON', () => {
  const { stdout, status } = spawnSync('npx', ['tsc', '--project', 'test/types'], { encoding: 'utf8' });
  expect([stdout, status]).toEqual(['', 0]);
});

test('an answer and a context are stored alike, and a tool with a schema gets what that makes', async () => {
  const schema = z.object({
    due: z.coerce.date(),
    ids: z.array(z.coerce.bigint()),
    tags: z.string().transform((tags) => new Set(tags.split(','))),
    sizes: z.record(z.string(), z.number()).transform((sizes) => new Map(Object.entries(sizes))),
  });
  const given = { due: '2030-01-02', ids: ['7', '9007199254740993'], tags: 'a,b', sizes: { a: 1 } };
  const stored = { due: '2030-01-02T00:00:00.000Z', ids: [7, '9007199254740993'], tags: ['a', 'b'], sizes: { a: 1 } };
  const seen = {};
  const tool = (name, context) =>
    defineTool({
      name,
      description: name,
      inputSchema: z.object({}),
      context,
      run: (_, call) => void (seen[name] = call.context),
    });
  const agent = defineAgent({
    name: 'agent',
    context: schema,
    output: schema,
    tools: [tool('plain'), tool('parsing', schema)],
    verify: ({ output }, { context }) => void (seen.verify = [output, context]),
    onEnd: ({ output, context }) => void (seen.onEnd = [output, context]),
  });
  const script = [[toolCall('plain'), toolCall('parsing')], [text(JSON.stringify(given))]];
  expect((await runAgent(agent, 'go', { script, context: given })).output).toEqual(stored);
  expect(seen).toEqual({
    plain: stored,
    parsing: schema.parse(given),
    verify: [stored, stored],
    onEnd: [stored, stored],
  });
});
