import { jest } from '@jest/globals';
import { checkRateLimit } from '../../src/calls/rate-limit.js';
import { describeRun } from '../../src/cli/report-view.js';
import { MAX_TIMER_MS } from '../../src/common/deadline.js';
import { defineAgent, defineTool, mcpServer, RetryableError, z } from '../../src/index.js';
import { RATE_WORKFLOW } from '../../src/log/rate.js';
import { sequence, text, toolCall, toolResults } from '../../src/testing/index.js';
import { plainAttempt } from '../support/attempt.js';
import { startStack, until } from '../support/stack.js';

const begun = [];
const tool = (name, options, run = () => 'ok') =>
  defineTool({ name, description: name, inputSchema: z.looseObject({}), idempotent: true, run, ...options });
const HOURLY = { perSecond: 1 / 3600 };
const server = { command: process.execPath, args: ['test/tools/mcp/awkward-server.mjs'], needsApproval: false };

const agents = [
  defineAgent({
    name: 'main',
    tools: [
      tool(
        'limited',
        { rateLimit: { perSecond: 5 }, timeout: '1s', retry: { maximumAttempts: 1 } },
        (_, { attempt }) => {
          begun.push({ at: Date.now(), attempt });
        },
      ),
      tool('hourly', { rateLimit: HOURLY }),
      tool('free', {}),
      tool('busy', {}, ({ retryAfter }) => Promise.reject(new RetryableError('Busy.', { retryAfter }))),
    ],
  }),
  defineAgent({ name: 'connected', tools: [mcpServer({ name: 's', ...server, rateLimit: HOURLY })] }),
];

let stack;
beforeAll(async () => (stack = await startStack(agents, { worker: { maxConcurrentActivityTaskExecutions: 2 } })));
afterAll(() => stack.close());

const hoursUntil = (time) => Math.round((Date.parse(time) - Date.now()) / 3_600_000);
const findWaits = (run, type, count = 1) =>
  until(async () => {
    const waits = (await run.holdups()).filter((wait) => wait.type === type);
    return waits.length === count && waits;
  });

test('calls that wait for their turns hold no slot, and show says what they wait for', async () => {
  const run = await stack.start(sequence([1, 2, 3, 4].map((n) => toolCall('hourly', { n }))));
  const waits = await findWaits(run, 'rateLimit', 3);
  expect(waits.map((wait) => hoursUntil(wait.until)).sort((a, b) => a - b)).toEqual([1, 2, 3]);
  expect(describeRun(await run.report(), { waits })).toMatch(
    /Waiting for the rate limit of hourly: the call \w+ has its turn/,
  );
  // The worker has two slots.
  await stack.run(sequence([toolCall('free')]));
  await run.cancel();
});

test("the limit's workflow is no run", async () => {
  await until(
    async () =>
      (await stack.temporal.workflow.count(`WorkflowType = '${RATE_WORKFLOW}' AND ExecutionStatus = 'Running'`)).count >
      0,
  );
  await until(async () => !(await stack.server.api.hasOpenRuns()));
  expect((await stack.client.list()).map(({ status }) => status).sort()).toEqual(['cancelled', 'completed']);
});

test('a new worker goes on from the turns that another has reserved', async () => {
  await stack.deploy();
  const run = await stack.start(sequence([toolCall('hourly')]));
  expect(hoursUntil((await findWaits(run, 'rateLimit'))[0].until)).toBe(4);
  await run.cancel();
});

test("an MCP server's tools share its limit", async () => {
  const run = await stack.start(sequence([toolCall('s__state'), toolCall('s__a_b')]), { agent: 'connected' });
  expect(await findWaits(run, 'rateLimit')).toMatchObject([{ tool: 's__a_b' }]);
  await run.cancel();
});

test.each([
  ['2 hours', 2],
  [1e30, Math.round(MAX_TIMER_MS / 3_600_000)],
])('retryAfter %s is the pause before the next try', async (retryAfter, hours) => {
  const run = await stack.start(sequence([toolCall('busy', { retryAfter })]));
  const [{ at, attempt }] = await findWaits(run, 'retry');
  expect([attempt, hoursUntil(at)]).toEqual([2, hours]);
  await run.cancel();
});

test('the limit holds for all runs and workers, and waiting uses up neither the timeout nor a try', async () => {
  await stack.addWorker();
  const calls = () => [1, 2, 3, 4, 5].map((n) => toolCall('limited', { n }));
  stack.model.play((request) => (toolResults(request).length > 0 ? [text('done')] : calls()));
  const since = Date.now();
  const runs = await Promise.all([1, 2, 3, 4].map(() => stack.client.start('main', 'go')));
  const reports = await Promise.all(runs.map((run) => stack.settle(run)));
  expect(reports.flatMap(({ steps }) => steps[0].calls).filter(({ isError }) => isError)).toEqual([]);
  expect(begun.map(({ attempt }) => attempt)).toEqual(Array(20).fill(1));
  // A slow machine only makes a call later.
  expect(begun.filter(({ at }, index) => at < since + index * 200)).toEqual([]);
});

describe('a turn', () => {
  const NOW = 1_000_000;
  beforeEach(() => jest.spyOn(Date, 'now').mockReturnValue(NOW));
  afterEach(() => jest.restoreAllMocks());
  const check = ({ turnAt, since = NOW }) =>
    checkRateLimit(
      { task: { step: 1, index: 0, tries: { turnAt } }, tool: { rateLimit: HOURLY }, tries: {}, since },
      plainAttempt({ reserveTurn: async () => NOW + 60_000 }),
    );

  test('is kept by a call that is a little late', async () => {
    expect(await check({ turnAt: NOW - 400 })).toBeUndefined();
  });

  test.each([
    ['a new call', {}, 1000],
    ['a call with a slow hook', { since: NOW - 8000 }, 9000],
    ['a call that has missed one on a busy worker', { turnAt: NOW - 2000 }, 3000],
    ['a call that has missed one in an outage', { turnAt: NOW - 600_000 }, 6000],
  ])('is reserved for %s, which wakes early enough', async (_name, call, lead) => {
    expect(await check(call)).toMatchObject({ until: NOW + 60_000 - lead, tries: { turnAt: NOW + 60_000 } });
  });
});
