import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describeRun } from '../../src/cli/report-view.js';
import { defineAgent, defineTool, mcpServer, RetryableError, subagent, z } from '../../src/index.js';
import { replayAgent, sequence, text, toolCall } from '../../src/testing/index.js';
import { executionsIn } from '../histories/saved.js';
import { startStack, until } from '../support/stack.js';
import { puppet } from '../support/tools.js';

const CARD = '4111-MADE-UP';
const paid = [];
const tool = (name, run, options = {}) =>
  defineTool({ name, description: name, inputSchema: z.object({}), run, ...options });
const payment = { inputSchema: z.object({ to: z.string(), usd: z.number().transform((usd) => usd * 100) }) };
const tools = [
  tool('pay', (input) => void paid.push(input), payment),
  tool('wire', (input) => void paid.push(input), { ...payment, needsApproval: true }),
  tool('customer', (_, { progress }) => (progress(CARD), `Ada has ${CARD}`)),
  tool('ledger', () => `${'row '.repeat(60_000)}${CARD}${' row'.repeat(60_000)}`),
  tool('crash', () => Promise.reject(new Error('No.', { cause: new Error(CARD) }))),
  tool('busy', () => Promise.reject(new RetryableError(CARD, { retryAfter: 0 }))),
  tool('odd', () => `odd ${CARD}`),
];

/** By a payment's recipient. */
const RULINGS = {
  denied: () => ({ deny: 'Not to them.' }),
  asked: () => ({ ask: true }),
  capped: (input) => ({ input: { ...input, usd: 5 } }),
  renamed: (input) => ({ input: { ...input, to: 'Ada' } }),
  misfit: (input) => ({ input: { ...input, usd: 'five' } }),
  lifted: () => ({ ask: false }),
  mutated: (input) => void (input.usd = 'five'),
  typo: () => ({ denied: 'No.' }),
  refusing: () => false,
  broken: (_, { token }) => Promise.reject(new Error(`The policy is down for ${token}.`)),
};
const policy = {
  beforeCall: ({ input, context }) => RULINGS[input.to]?.(input, context),
  afterCall({ tool: name, text: words }) {
    if (name === 'odd') throw new Error(words);
    return words.replaceAll(CARD, '[card]');
  },
};
const clerk = defineAgent({
  name: 'clerk',
  tools,
  beforeCall: ({ input }) => (input.to === 'own' ? { deny: '' } : undefined),
});
const boss = defineAgent({ name: 'boss', tools: [...tools, subagent(clerk)], ...policy });
const server = {
  name: 's',
  command: process.execPath,
  args: ['test/tools/mcp/awkward-server.mjs'],
  needsApproval: false,
};
const look = [puppet('look', { idempotent: true })];
const agents = [
  boss,
  defineAgent({ name: 'connected', tools: [mcpServer(server)], ...policy }),
  defineAgent({ name: 'plain', tools: look }),
  defineAgent({ name: 'hooked', tools: look, ...policy }),
];

let stack;
beforeAll(async () => (stack = await startStack(agents)));
afterAll(() => stack.close());
beforeEach(() => (paid.length = 0));

const pay = (to, name = 'pay') => toolCall(name, { to, usd: 9 }, to);
const delegate = [toolCall('clerk', { prompt: 'Pay.' })];
const callsOf = ({ steps }) => steps.flatMap(({ calls }) => calls);
const replay = (report, agent = boss, options = {}) =>
  replayAgent(agent, stack.client.get(report.id).export(), {
    dataConverter: stack.temporal.options.dataConverter,
    ...options,
  });
const nextRequest = (run, after) =>
  until(async () => (await run.report()).approvals.find(({ callId }) => callId !== after?.callId));

describe('beforeCall', () => {
  test('denies, and so does a throw, an unknown ruling and an input that does not fit', async () => {
    const calls = ['denied', 'broken', 'typo', 'refusing', 'misfit'].map((to) => pay(to));
    const report = await stack.run(sequence(calls), { context: { token: 'hush' } });
    expect([paid, callsOf(report).map(({ deniedBy }) => deniedBy)]).toEqual([[], calls.map(() => 'boss')]);
    expect(stack.results()[0]).toMatch(/denied this call, so it did not run\. Not to them\./);
    expect(JSON.stringify(stack.model.requests)).not.toContain('hush');
    expect(describeRun(report)).toMatch(/denied +by the beforeCall of boss[^]*policy is down[^]*does not fit/);
    await replay(report);
    await expect(replay(report, { ...boss, beforeCall: undefined })).rejects.toThrow(/call denied of pay/);
  });

  test('changes an input, and no transform applies twice', async () => {
    const report = await stack.run(sequence(['capped', 'renamed', 'mutated'].map((to) => pay(to))));
    expect(paid).toEqual([
      { to: 'capped', usd: 500 },
      { to: 'Ada', usd: 900 },
      { to: 'mutated', usd: 900 },
    ]);
    expect(stack.results()[0]).toContain("A policy changed this call's input: usd is 5.");
    expect(describeRun(report)).toMatch(/changed +by the beforeCall of boss, to {"to":"capped","usd":5}/);
    await replay(report, boss, { live: ['pay'] });
    await expect(replay(report, { ...boss, beforeCall: undefined })).rejects.toThrow(/input that beforeCall gives/);
  });

  test('adds a request, and lifts none', async () => {
    const run = await stack.start(sequence([pay('asked'), pay('lifted', 'wire')]));
    const first = await nextRequest(run);
    expect([first.why, paid]).toEqual([expect.stringContaining('agent boss'), []]);
    await run.approve('asked');
    await nextRequest(run, first);
    await run.reject('lifted');
    await until(async () => (await run.report()).status === 'completed');
    expect(paid).toEqual([{ to: 'asked', usd: 900 }]);
    await replay(run);
  });

  test("an approver sees the input that will run, and an approver's edit is ruled on too", async () => {
    const run = await stack.start(sequence([pay('capped', 'wire')], [toolCall('wire', { to: 'Bo', usd: 1 })]));
    const first = await nextRequest(run);
    expect(first.input).toEqual({ to: 'capped', usd: 5 });
    await run.approve(first.callId, { input: { to: 'renamed', usd: 7 } });
    const second = await nextRequest(run, first);
    expect([second.input, paid]).toEqual([{ to: 'Ada', usd: 7 }, []]);
    await run.approve(second.callId);
    await run.approve((await nextRequest(run, second)).callId, { input: { to: 'denied', usd: 1 } });
    await until(async () => (await run.report()).status === 'completed');
    expect([paid, callsOf(await run.report())[1].deniedBy]).toEqual([[{ to: 'Ada', usd: 700 }], 'boss']);
    await replay(run, boss, { live: ['wire'] });
  });

  test("covers a sub-agent's calls, after the sub-agent's own hook", async () => {
    const run = await stack.start(sequence(delegate, [pay('denied'), pay('own'), pay('capped', 'wire')]));
    const request = await nextRequest(run);
    expect(request.input).toEqual({ to: 'capped', usd: 5 });
    await run.approve(request.callId);
    await until(async () => (await run.report()).status === 'completed');
    const below = await stack.client.get(request.subagent).report();
    expect(callsOf(below)).toMatchObject([{ deniedBy: 'boss' }, { deniedBy: 'clerk' }, { changed: { by: 'boss' } }]);
    expect(paid).toEqual([{ to: 'capped', usd: 500 }]);
    await replay(run);
  });
});

describe('afterCall', () => {
  const reads = ['customer', 'ledger', 'crash', 'busy', 'odd'].map((name) => toolCall(name, {}, name));

  test('replaces text before anything is stored, in errors, long results and sub-agents too', async () => {
    const report = await stack.run(sequence(reads, delegate, [toolCall('customer')], [text('Seen.')]));
    expect(callsOf(report).slice(0, 5)).toMatchObject([
      { result: 'Ada has [card]', rewrittenBy: 'boss' },
      { rewrittenBy: 'boss' },
      { result: 'Error: No. ([card])' },
      { result: 'Error: [card]', attempts: 3 },
      { result: expect.stringContaining('its result is withheld'), isError: true },
    ]);
    expect(await stack.client.get(report.id).result('ledger')).toContain('row [card] row');
    expect(describeRun(report)).toMatch(/rewritten +by the afterCall of boss/);

    // The home has the server's database, with every history and heartbeat, and the stored payloads.
    const files = readdirSync(stack.home, { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile());
    const holding = (words) =>
      files.filter(({ parentPath, name }) => readFileSync(join(parentPath, name)).includes(words));
    expect([holding('Ada has [card]').length > 0, holding('row [card] row').length > 0]).toEqual([true, true]);
    expect([holding(CARD), JSON.stringify(stack.model.requests).includes(CARD)]).toEqual([[], false]);

    await replay(report, boss, { live: ['customer', 'crash', 'odd'] });
    await expect(replay(report, { ...boss, afterCall: undefined }, { live: ['customer'] })).rejects.toThrow(
      /its result/,
    );
  });

  test("both hooks cover an MCP server's tools", async () => {
    const calls = [toolCall('s__a_b', { to: 'denied' }), toolCall('s__a_b', { number: CARD })];
    await stack.run(sequence(calls), { agent: 'connected' });
    expect(stack.results()).toEqual([expect.stringContaining('Not to them.'), expect.stringContaining('"[card]"')]);
  });
});

test.each(['plain', 'hooked'])(
  'the %s agent has the activities that a run had before there were hooks',
  async (agent) => {
    const { id } = await stack.run(sequence([toolCall('look', { tag: 'a' }), toolCall('look', { tag: 'b' })]), {
      agent,
    });
    // How the server groups events into workflow tasks depends on timing.
    const listWork = ({ events }) =>
      events.flatMap((event) => {
        const kind = Object.keys(event).find((key) => key.endsWith('Attributes'));
        return /^(activity|timer|startChild|signal)/.test(kind) ? (event[kind].activityType?.name ?? kind) : [];
      });
    const now = await stack.temporal.workflow.getHandle(id).fetchHistory();
    expect(listWork(now).sort()).toEqual(listWork(executionsIn('parallel-calls.json')[0]).sort());
  },
);
