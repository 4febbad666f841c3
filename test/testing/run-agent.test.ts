import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, readdirSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { jest } from '@jest/globals';
import { z } from 'zod';
import { built } from '../../src/common/dist.js';
import { defineAgent, defineTool, RetryableError, subagent, ToolError } from '../../src/index.js';
import { apiError, runAgent, sequence, text, toolCall, toolContext } from '../../src/testing/index.js';
import { withoutWaits } from '../../src/testing/stand-in.js';
import { sleep } from '../../src/tools/sleep.js';

const inputSchema = z.object({ cents: z.int().default(1) });
const tool = (name, more) => defineTool({ name, description: name, inputSchema, ...more });
const agentWith = (...tools) => defineAgent({ name: 'support', tools });
const calling = (...calls) => sequence(calls.map((call) => toolCall(...[call].flat())));
const results = (report) => report.steps[0].calls.map(({ result }) => result);
const refund = tool('refund', { needsApproval: true, run: ({ cents }) => `Refunded ${cents}` });

afterEach(() => jest.restoreAllMocks());

test('calls overlap, each with its own script and its own agent of one name', async () => {
  const running = ['a', 'b'].map((name) =>
    runAgent(agentWith(tool(name, { run: () => name })), 'go', { script: [[toolCall(name)], [text(name)]] }),
  );
  const reports = await Promise.all(running);
  expect(reports.map((report) => [report.text, ...results(report)].join())).toEqual(['a,a', 'b,b']);
});

test("a sub-agent gets the script and a decision, whatever its client and the test's fetch", async () => {
  const stream = jest.fn();
  jest.spyOn(globalThis, 'fetch').mockImplementation(stream);
  const clerk = defineAgent({ name: 'clerk', tools: [refund], client: { messages: { stream } } });
  const agent = defineAgent({ name: 'top', tools: [subagent(clerk)], output: z.object({ ok: z.boolean() }) });
  const script = [[toolCall('clerk', { prompt: 'go' })], [toolCall('refund')], [text('Paid')], [text('{"ok":true}')]];
  const report = await runAgent(agent, 'go', { script, approve: true });
  expect([report.output, results(report), stream.mock.calls]).toEqual([{ ok: true }, ['Paid'], []]);
});

test('a run that nobody decides on comes back waiting, once its hook has run', async () => {
  const onApproval = jest.fn();
  const script = calling(['refund', { cents: 2 }], 'refund');
  const approve = ({ input }) => (input.cents === 2 ? false : undefined);
  const report = await runAgent({ ...agentWith(refund), onApproval }, 'go', { script, approve });
  expect([report.status, ...results(report)]).toEqual(['waiting', expect.stringMatching(/rejected/), undefined]);
  expect(onApproval).toHaveBeenCalledTimes(2);
});

test('gives a context, an edited approval and outside answers', async () => {
  const whose = tool('whose', { run: (_, { context }) => context.tenant });
  const report = await runAgent(agentWith(whose, refund, tool('sign', { external: true })), 'go', {
    script: calling('whose', 'refund', ['sign', { cents: 1 }], ['sign', { cents: 2 }]),
    context: { tenant: 'acme' },
    approve: () => ({ input: { cents: 7 } }),
    answer: ({ input }) => (input.cents === 1 ? 'Signed' : Promise.reject(new ToolError('Declined'))),
  });
  expect(results(report)).toEqual(
    ['acme', 'Refunded 7', 'Signed', 'Declined'].map((part) => expect.stringContaining(part)),
  );
  expect(report.steps[0].calls[3].isError).toBe(true);
});

test('skips sleeps and the pauses before retries', async () => {
  const run = jest.fn().mockRejectedValueOnce(new RetryableError('Busy')).mockReturnValue('ok');
  const agent = agentWith(sleep(), tool('flaky', { run, retry: { initialInterval: '1 hour' } }));
  const limited = apiError(429, 'rate_limit_error', 'Slow down', { headers: { 'retry-after': '3600' } });
  const script = sequence(limited, [toolCall('sleep', { seconds: 86_400 }), toolCall('flaky')]);
  expect(results(await runAgent(agent, 'go', { script }))).toEqual([expect.stringMatching(/^Slept/), 'ok']);
});

test('rejects if the script is missing or runs out, or a hook throws', async () => {
  const agent = { ...agentWith(refund), onApproval: () => Promise.reject(new Error('Oops')) };
  await expect(runAgent(agent, 'go', {})).rejects.toThrow(/script is missing.*the model's replies/);
  await expect(runAgent(agent, 'go', { script: [] })).rejects.toThrow(/no reply to request 1/);
  await expect(runAgent(agent, 'go', { script: calling('refund') })).rejects.toThrow(/^Oops$/);
});

test.each([
  ['forgets the brackets', text('Hi'), /not a list of blocks/],
  ['only ever fails', apiError(529, 'overloaded_error', 'Overloaded'), /11 errors in a row/],
  ['only ever stalls', { content: [], fault: 'stall' }, /6 broken streams in a row/],
])('a script that %s throws', async (_, reply, message) => {
  const script = withoutWaits(() => reply);
  await expect(Promise.all(Array.from({ length: 11 }, async (_, index) => script({}, index)))).rejects.toThrow(message);
});

test('rejects if the model refuses a request', async () => {
  const agent = defineAgent({ name: 'support', system: [{ type: 'text', text: 'Hi', colour: 'red' }] });
  await expect(runAgent(agent, 'go', { script: sequence() })).rejects.toThrow(/refused a request.*colour/);
});

test('a killed process leaves no server and no folder', async () => {
  const folder = mkdtempSync(join(tmpdir(), 'longhaul-test-'));
  const code = `
    await (await import(${JSON.stringify(built('testing/server.js'))})).getServer();
    process.kill(process.pid, 'SIGKILL');`;
  const child = spawn(process.execPath, ['--input-type=module', '-e', code], {
    env: { ...process.env, TMPDIR: folder },
  });
  // The keeper shares standard error, so that closes only once the keeper has ended too.
  expect(await once(child, 'close')).toEqual([null, 'SIGKILL']);
  expect(readdirSync(folder)).toEqual([]);
  rmSync(folder, { recursive: true });
});

test("toolContext lets a test call a tool's run", async () => {
  const whose = tool('whose', { run: (_, { context, attempt }) => [context, attempt] });
  expect(await whose.run({}, toolContext({ context: 'acme' }))).toEqual(['acme', 1]);
});

test('onEnd has run by the time that the report comes, and one that throws fails the test', async () => {
  const ends = [];
  const script = [[text('Hi')]];
  await runAgent(defineAgent({ name: 'told', onEnd: (end) => ends.push(end.text) }), 'go', { script });
  expect(ends).toEqual(['Hi']);
  const broken = defineAgent({ name: 'broken', onEnd: () => Promise.reject(new Error('no inbox')) });
  await expect(runAgent(broken, 'go', { script })).rejects.toThrow('no inbox');
});
