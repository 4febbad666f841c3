import { z } from 'zod';
import { defineAgent, defineTool, mcpServer, subagent } from '../../src/index.js';
import { openAICompatible } from '../../src/model/openai/index.js';
import { replayAgent, sequence, text, textOf, thinking, toolCall, toolResults } from '../../src/testing/index.js';
import { delta, finish, say, startChatServer } from '../model/openai/chat-server.js';
import { startStack, until } from '../support/stack.js';

const tool = (name, description, more = {}) =>
  defineTool({ name, description, inputSchema: z.object({}), deferred: true, run: () => `ran ${name}`, ...more });
const ferry = tool('ferry', 'Books a crossing.');
const chores = Array.from({ length: 40 }, (_, n) => tool(`chore_${n}`, 'It has options. '.repeat(100)));
const helper = defineAgent({ name: 'helper', description: 'Translates.', system: 'helper', tools: [ferry] });
const tools = [ferry, ...chores, { ...subagent(helper), deferred: true }];
const main = defineAgent({ name: 'main', tools });
const gate = tool('gate', 'Waits.', { needsApproval: true, deferred: false });
const server = (more) =>
  mcpServer({
    name: 's',
    command: process.execPath,
    args: ['test/tools/mcp/awkward-server.mjs'],
    needsApproval: false,
    deferred: (name) => name !== 'state',
    ...more,
  });

const search = (query) => toolCall('search_tools', { query }, 'found');
const references = (...names) => names.map((tool_name) => ({ type: 'tool_reference', tool_name }));
const lastResults = () => toolResults(s.model.requests.at(-1)).map(({ content }) => content);

let s, chat;
beforeAll(async () => {
  chat = await startChatServer();
  const bridged = { model: 'claude-by-gateway', prices: { input: 0, output: 0 } };
  const agents = [
    main,
    defineAgent({
      name: 'guarded',
      tools,
      afterCall: ({ text }) => text.replace('ferry, ', ''),
    }),
    defineAgent({ name: 'eager', tools: chores.map((each) => ({ ...each, deferred: false })) }),
    defineAgent({ name: 'brief', tools, compactAtTokens: 5000 }),
    defineAgent({ name: 'deployed', tools: [ferry, chores[0], chores[1], gate] }),
    defineAgent({ name: 'mcp', tools: [server()] }),
    defineAgent({ name: 'clash', tools: [server(), tool('search_tools', 'Mine', { deferred: false })] }),
    defineAgent({
      name: 'rising',
      tools,
      verify: ({ text }) => text === 'right' || 'Wrong.',
      escalate: [{ ...bridged, client: openAICompatible({ baseURL: chat.baseURL }) }],
    }),
  ];
  s = await startStack(agents);
});
afterAll(async () => {
  chat.close();
  await s.close();
});

test('a search loads a tool, and changes neither the definitions nor what the thinking has signed', async () => {
  const script = sequence(
    [thinking('hm'), search('a crossing')],
    [thinking('so'), toolCall('ferry')],
    [search('zebra')],
  );
  const report = await s.run(script, { agent: 'main' });
  expect(lastResults()).toEqual([references('ferry'), 'ran ferry', expect.stringContaining('No tool matches')]);
  expect(s.model.requests.at(-1).tools).toEqual(s.model.requests[0].tools);
  expect([report.steps[0].calls[0].result, report.notices]).toEqual(['Loaded: ferry', undefined]);

  const run = s.client.get(report.id);
  expect((await run.request(4)).messages).toEqual(s.model.requests.at(-1).messages);
  await replayAgent(main, run.export(), { live: ['search_tools'] });
  const undeferred = { ...main, tools: main.tools.with(0, { ...ferry, deferred: false }) };
  await expect(replayAgent(undeferred, run.export())).rejects.toThrow(/defer_loading/);
});

test('a fork keeps what was found, unless its result is edited', async () => {
  const run = s.client.get((await s.run(sequence([search('ferry, chore_0')]), { agent: 'main' })).id);
  const fork = async (options, script = sequence()) => {
    s.model.play(script);
    await s.settle(await run.fork({ step: 1, ...options }));
    return lastResults();
  };
  expect(await fork({ dry: true }, sequence([search('chore_1')]))).toEqual([
    references('ferry', 'chore_0'),
    references('chore_1'),
  ]);
  expect(await fork({ results: { found: 'Nothing.' } })).toEqual(['Nothing.']);
});

test('after a summary a tool can be found again, and it runs without a search too', async () => {
  const full = { content: [search('ferry')], usage: { input_tokens: 6000 } };
  await s.run(sequence(full, [text('A summary.')], [toolCall('ferry')], [search('ferry')]), { agent: 'brief' });
  expect(textOf(s.model.requests[2].messages[0].content)).toContain('A summary.');
  expect(lastResults()).toEqual(['ran ferry', references('ferry')]);
});

test('a deferred sub-agent searches its own tools', async () => {
  const script = (request) => {
    const own = request.system ? [search('crossing')] : [search('translate'), toolCall('helper', { prompt: 'go' })];
    return [own[toolResults(request).length] ?? text(JSON.stringify(toolResults(request)[0].content))];
  };
  await s.run(script, { agent: 'main' });
  expect(lastResults()).toEqual([references('helper'), JSON.stringify(references('ferry'))]);
});

test('a request in a message batch has the references too', async () => {
  await s.run(sequence([search('crossing')]), { agent: 'main', deadline: '12h' });
  expect(JSON.stringify(s.model.batches.map(({ requests }) => requests))).toContain('tool_reference');
});

test('another provider takes over with the tools found so far, and finds more', async () => {
  const call = { index: 0, id: 'c', function: { name: 'search_tools', arguments: '{"query":"chore_3"}' } };
  chat.replies = [[delta({ tool_calls: [call] }), finish('tool_calls')], say('right')];
  await s.run(sequence([search('ferry')], [text('wrong')]), { agent: 'rising' });
  expect(chat.requests.map((request) => request.tools.map((each) => each.function.name))).toEqual([
    ['search_tools', 'ferry'],
    ['search_tools', 'ferry', 'chore_3'],
  ]);
  const results = chat.requests[1].messages.filter(({ role }) => role === 'tool');
  expect(results.map(({ content }) => content)).toEqual(['Loaded: ferry', 'Loaded: chore_3']);
});

test("an MCP server's tools are found and called, and the run replays without the server", async () => {
  const { id } = await s.run(sequence([search('read files')], [toolCall('s__files_read')]), { agent: 'mcp' });
  const loaded = s.model.requests[0].tools.filter((each) => !each.defer_loading).map(({ name }) => name);
  expect(loaded).toEqual(['s__state', 'search_tools']);
  expect([lastResults()[0][0].tool_name, s.results()[1]]).toEqual([
    's__files_read',
    expect.stringContaining('files.read'),
  ]);
  const offline = defineAgent({ name: 'mcp', tools: [server({ command: 'no-such-mcp-server' })] });
  await replayAgent(offline, s.client.get(id).export(), { live: ['search_tools'] });

  const { error } = await s.run(sequence(), { agent: 'clash', status: 'failed' });
  expect(error.message).toMatch(/named "search_tools".*Rename yours/);
});

test('an agent with long definitions gets one notice', async () => {
  const { notices } = await s.run(sequence([toolCall('chore_0')]), { agent: 'eager' });
  expect(notices).toEqual([expect.stringMatching(/about 2\d,000 tokens.*deferred: true/)]);
});

test('a hook that takes a name out of the result keeps that tool unloaded', async () => {
  await s.run(sequence([search('ferry, chore_0')]), { agent: 'guarded' });
  expect(lastResults()).toEqual([references('chore_0')]);
});

test('after a deploy an open run searches the tools that it began with, and a fork refers only to those that are left', async () => {
  const script = sequence([toolCall('gate', {}, 'g')], [search('ferry, chore_0, chore_1')]);
  const run = await s.start(script, { agent: 'deployed' });
  await s.settle(run, 'waiting');
  await s.deploy([defineAgent({ name: 'deployed', tools: [{ ...ferry, deferred: false }, chores[1], gate] })]);
  await run.approve('g');
  await until(async () => (await run.report()).status === 'completed');
  expect(lastResults()).toEqual(['ran gate', references('ferry', 'chore_0', 'chore_1')]);

  s.model.play(sequence());
  await s.settle(await run.fork({ step: 2 }));
  expect(lastResults()).toEqual(['ran gate', references('chore_1')]);
});
