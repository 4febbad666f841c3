import { z } from 'zod';
import { fromAiSdkTools } from '../../src/agent/ai-sdk-tools.js';
import { defineAgent, defineTool, subagent } from '../../src/index.js';
import { estimateRequestTokens } from '../../src/log/context.js';
import { buildTranscript } from '../../src/log/transcript.js';
import { NO_SPEND } from '../../src/log/prices.js';
import { quoteRequest } from '../../src/model/quote.js';
import { stepRequest } from '../../src/model/request.js';
import { measureShared } from '../../src/model/route/shape.js';
import { describeAgent } from '../../src/model/spec.js';
import { toolCall, toolContext, toolResults } from '../../src/testing/index.js';
import { getCurrentTime } from '../../src/tools/index.js';
import { searchTools } from '../../src/tools/search-tools.js';

const tool = (name, description = name, more = {}) =>
  defineTool({ name, description, inputSchema: z.object({}), deferred: true, run: () => name, ...more });
const specOf = (tools, more = {}) => {
  const agent = defineAgent({ name: 'a', tools, ...more });
  return describeAgent(agent, agent.tools, { limits: { context: 1e6, output: 1e5 } });
};
const chores = (count, prefix = 'chore_') =>
  Array.from({ length: count }, (_, n) => tool(`${prefix}${n}`, `Do the chore. ${'It has options. '.repeat(200)}`));

const { tools: catalogue } = specOf([
  tool('get_ferryTimes', 'Lists departures.'),
  tool('book', 'Reserves the seats.'),
  tool('book_table', 'Book a table, and book it again. See book.'),
  tool('get_user', 'One account.'),
  tool('delete_user', 'One account.'),
  tool('hub__createPR', 'Opens one on GitHub.'),
  tool('parcel', 'Tracks it.', { inputSchema: z.object({ code: z.string().describe('The waybill') }) }),
  tool('weather', '查询天气预报'),
  tool('visible_ferry', 'A ferry.', { deferred: false }),
  ...chores(30),
]);
const search = (query) => searchTools().run({ query }, toolContext({ listDefinitions: async () => catalogue }));

test.each([
  ['ferry', /^Loaded: get_ferryTimes$/],
  ['the times of ferries', /^Loaded: get_ferryTimes$/],
  ['GET_FERRYTIMES', /^Loaded: get_ferryTimes/],
  ['book', /^Loaded: book$/],
  ['book a table', /^Loaded: book, book_table/],
  ['parcel, chore_7', /^Loaded: parcel, chore_7$/],
  ['get user', /^Loaded: get_user/],
  ['github', /^Loaded: hub__createPR$/],
  ['create a pr', /^Loaded: hub__createPR$/],
  ['waybill', /^Loaded: parcel$/],
  ['天气', /^Loaded: weather$/],
  ['chore', /^Loaded: (chore_\d+(, |$)){5}$/],
  ['the zebra', /^No tool matches/],
  ['*', /^No tool matches/],
])('a search for "%s" gives %s', async (query, result) => {
  expect(await search(query)).toMatch(result);
});

test('any kind of tool can be deferred, and the search comes last', () => {
  const inputSchema = z.object({});
  const { tools, traits } = specOf([
    { ...subagent(defineAgent({ name: 'helper' })), deferred: true },
    getCurrentTime({ deferred: true }),
    ...fromAiSdkTools({
      plain: { inputSchema },
      own: { inputSchema, deferLoading: true },
      provided: { inputSchema, providerOptions: { anthropic: { deferLoading: true } } },
    }),
  ]);
  expect(tools.filter((each) => !each.defer_loading).map(({ name }) => name)).toEqual(['plain', 'search_tools']);
  expect(tools.at(-1).description).toContain('helper, get_current_time, own, provided.');
  expect(traits.search_tools).toEqual({ idempotent: true, parallel: true, reads: 'public' });
});

test('a long list of names is cut, and still names each server', () => {
  const { description } = specOf([...chores(400, 'first__'), ...chores(2, 'second__')]).tools.at(-1);
  expect(description).toMatch(/first__0, .* and \d+ more, among them first__\*, second__\*\.$/);
  expect(description.length).toBeLessThan(2000);
});

test("the search's name is taken only where a tool is deferred", () => {
  const own = tool('search_tools', 'Mine', { deferred: false });
  expect(specOf([own]).tools).toMatchObject([{ description: 'Mine' }]);
  expect(() => specOf([own, tool('x')])).toThrow(/named "search_tools".*Rename yours/);
});

const afterResult = (spec, name, content) =>
  buildTranscript([
    { type: 'begun', execution: 'e', input: { prompt: 'go' } },
    { type: 'opened', spec },
    { type: 'reply', step: 1, heard: 1, stop: 'calls', content: [toolCall(name, {}, 'a')], spend: NO_SPEND, tokens: 0 },
    { type: 'result', step: 1, index: 0, id: 'a', content },
  ]);

test('only a search loads a tool', () => {
  const request = stepRequest(afterResult(specOf(chores(2)), 'chore_0', 'Loaded: chore_1'));
  expect(toolResults(request)[0].content).toBe('Loaded: chore_1');
});

test('a model that is not Claude is sent the tools that it has found or called', () => {
  const spec = specOf(chores(3), { model: 'qwen3' });
  const sent = (...result) => stepRequest(afterResult(spec, ...result));
  expect(sent('search_tools', 'Loaded: chore_2').tools.map(({ name }) => name)).toEqual(['search_tools', 'chore_2']);
  expect(sent('chore_1', 'ok').tools.map(({ name }) => name)).toEqual(['search_tools', 'chore_1']);
  expect(JSON.stringify(sent('search_tools', 'Loaded: chore_2'))).not.toMatch(/defer_loading|tool_reference/);
});

test('a deferred definition counts in estimates and quotes once it is loaded', async () => {
  const spec = specOf(chores(50));
  const first = buildTranscript([{ type: 'opened', spec }]).state;
  expect(Math.max(estimateRequestTokens(first), measureShared(first))).toBeLessThan(1000);

  const [none, one] = ['No tool matches.', 'Loaded: chore_1'].map((text) => afterResult(spec, 'search_tools', text));
  const bytes = JSON.stringify(spec.tools[1]).length;
  expect(estimateRequestTokens(one.state) - estimateRequestTokens(none.state)).toBeCloseTo(bytes / 3, -1);
  const quote = async (transcript) => (await quoteRequest(stepRequest(transcript), transcript.state, {})).inputUsd;
  const usdForOne = (bytes * 1.25 * spec.prices.input) / 2 / 1e6;
  expect((await quote(one)) - (await quote(none))).toBeGreaterThanOrEqual(usdForOne);
  expect(await quote(none)).toBeLessThan(usdForOne);
});
