import { z } from 'zod';
import { defineAgent, defineTool, subagent } from '../../src/index.js';
import { text, textOf, toolCall } from '../../src/testing/index.js';
import { startStack, until } from '../support/stack.js';

let fates, keys;
const charge = (name, parallel) =>
  defineTool({
    name,
    description: 'Charges.',
    parallel,
    inputSchema: z.object({ usd: z.number() }),
    async run(_, { idempotencyKey, signal }) {
      const fate = fates[keys.push(idempotencyKey) - 1];
      if (fate === 'throws') throw new TypeError('fetch failed');
      if (fate === 'hangs') await new Promise((end) => signal.addEventListener('abort', end));
      return 'paid';
    },
  });
const tools = [charge('charge', false), charge('together', true)];
const inner = defineAgent({ name: 'inner', system: 'inner', tools });
const helper = defineAgent({ name: 'helper', system: 'helper', tools: [...tools, subagent(inner)] });
const lead = defineAgent({ name: 'lead', system: 'lead', tools: [...tools, subagent(helper)] });

let s;
beforeAll(async () => (s = await startStack([lead])));
afterAll(() => s.close());

const pay = (tool = 'charge') => toolCall(tool, { usd: 5 });
const delegate = (prompt = 'pay') => [toolCall('helper', { prompt })];
/** The keys in the order of their first use, as letters. */
const pattern = () => keys.map((key) => 'abcdef'[[...new Set(keys)].indexOf(key)]).join('');

function start(given, ...replies) {
  [fates, keys] = [given, []];
  return s.start((request) => {
    if (textOf(request.system) === 'lead') return replies.shift() ?? [text('done')];
    if (request.messages.length > 1) return [text('Done what I could.')];
    return textOf(request.messages[0].content) === 'deeper' ? [toolCall('inner', { prompt: 'pay' })] : [pay()];
  });
}

test.each([
  ['twins that both threw are repeated together', ['throws', 'throws'], [2, 2, 1], 'ababc'],
  ['twins that both threw are repeated one by one', ['throws', 'throws'], [2, 1, 1, 1], 'ababc'],
  ['the second twin threw', ['pays', 'throws'], [2, 1, 1], 'abbc'],
  ['a repeat has a twin, which is a new call', ['throws'], [1, 2], 'aab'],
  ['twins throw twice', ['throws', 'throws', 'throws', 'throws'], [2, 2, 2], 'ababab'],
])('each keeps its key when %s', async (_, given, counts, expected) => {
  await s.settle(await start(given, ...counts.map((length) => Array.from({ length }, () => pay()))));
  expect(pattern()).toBe(expected);
});

test('twins that overlap keep a key each', async () => {
  const twins = () => [pay('together'), pay('together')];
  await s.settle(await start(['throws', 'throws'], twins(), twins()));
  expect(pattern()).toMatch(/^ab(ab|ba)$/);
});

test.each([
  ['a task is delegated anew', [delegate(), delegate(), delegate()]],
  ['the parent does the task itself', [delegate(), [pay()], delegate()]],
  ['the parent delegates its own call', [[pay()], delegate(), [pay()]]],
  ['the call was two sub-agents down', [delegate('deeper'), delegate('deeper'), delegate()]],
])('a key is kept when %s, until the call succeeds', async (_, replies) => {
  await s.settle(await start(['throws'], ...replies));
  expect(pattern()).toBe('aab');
});

test('a key is kept when a sub-agent was stopped in the call', async () => {
  const run = await start(['hangs'], delegate('deeper'), delegate());
  await until(() => keys.length > 0);
  await run.cancel();
  await run.send('Try again.');
  await s.settle(run);
  expect(pattern()).toBe('aa');
});
