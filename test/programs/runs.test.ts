import { createServer } from 'node:http';
import { z } from 'zod';
// It reads a page on a thread, which needs the build.
import { fetchUrl } from '../../dist/tools/index.js';
import { describeRun } from '../../src/cli/report-view.js';
import { defineAgent, defineTool, subagent } from '../../src/index.js';
import { replayAgent, sequence, text, textOf, toolCall } from '../../src/testing/index.js';
import { askUser, codeMode } from '../../src/tools/index.js';
import { startStack, until } from '../support/stack.js';
import { DOLLAR, puppet, triesOf } from '../support/tools.js';

const hits = [];
const site = createServer((request, response) => response.end(`Page ${hits.push(request.url)}`));
await new Promise((resolve) => site.listen(0, '127.0.0.1', resolve));
const host = `127.0.0.1:${site.address().port}`;

const echo = defineTool({
  name: 'echo',
  description: 'Gives its value back.',
  inputSchema: z.object({ value: z.unknown().optional(), times: z.number().optional() }),
  idempotent: true,
  run: ({ value, times }) => (times ? Array(times).fill(value) : value),
});
const reader = defineAgent({ name: 'reader', system: 'reader', output: z.object({ words: z.number() }) });
const tools = [
  echo,
  puppet('look', { idempotent: true }),
  puppet('charge'),
  puppet('refund', { needsApproval: true }),
  subagent(reader),
  askUser(),
  puppet('ferry', { deferred: true, description: 'Books a crossing.' }),
  fetchUrl({ allowPrivate: [host] }),
];
const lead = defineAgent({
  name: 'lead',
  system: 'lead',
  tools: [codeMode({ tools })],
  beforeCall: ({ input }) => (input.tag === 'forbidden' ? { deny: 'Not that one.' } : undefined),
});

const capped = defineAgent({ name: 'capped', system: 'lead', tools: lead.tools, dailyBudget: { usd: 1.5 } });

let s;
beforeAll(async () => (s = await startStack([lead, capped])));
afterAll(() => (site.close(), s.close()));

let read = [];
beforeEach(() => (read = []));

function writes(...programs) {
  return (request) => {
    const code = programs[(request.messages.length - 1) / 2];
    if (textOf(request.system) === 'lead') return [code ? toolCall('run_code', { code }) : text('done')];
    read.push(textOf(request.messages[0].content));
    return { content: [text(JSON.stringify({ words: read.at(-1).length }))], usage: DOLLAR };
  };
}

test('a program gets whole values of their own type, the model only its end, and none of it is a step', async () => {
  const code = `
    const values = await Promise.all(['42', 42, { a: [1] }, undefined].map((value) => tools.echo({ value })));
    const bulky = await tools.echo({ value: 'BULKY', times: 50000 });
    return [values, bulky.length, await tools.reader({ prompt: 'four' })];`;
  const report = await s.run(writes(code), { budget: { steps: 3 } });
  expect(JSON.parse(s.results()[0])).toEqual([['42', 42, { a: [1] }, null], 50_000, { words: 4 }]);
  expect(JSON.stringify(s.model.requests.at(-1).messages.at(-1))).not.toContain('BULKY');
  expect(report.steps[0].calls[0].program).toMatchObject({ count: 6, calls: { 5: { name: 'reader' } } });
  expect(describeRun(report)).toMatch(/program +run-\S+\n {6}call +echo/);
  expect(Math.floor(report.usage.usd)).toBe(1);
});

test('it waits through a deploy with its dice, its clock and its large results, and the approver sees it', async () => {
  const code = `const tag = 'die ' + Math.random() + ' ' + Date.now();
    const bulky = await tools.echo({ value: 'x', times: 9000 });
    await tools.charge({ tag });
    await tools.refund({ tag: 'waits' });
    const answer = await tools.ask_user({ question: 'How many?' });
    return { tag, length: bulky.length, answer };`;
  const run = await s.start(writes(code));
  const seen = [];
  const following = (async () => {
    for await (const { type, name, programCallId } of run.events())
      if (name || type === 'approval') seen.push([type, name, !!programCallId].join(' '));
  })();
  const [approval] = (await s.settle(run, 'waiting')).approvals;
  expect(approval).toMatchObject({ tool: 'refund', program: code });
  await s.deploy();
  await run.approve(approval.callId, { input: { tag: 'edited' } });
  const [question] = await until(async () => (await run.wait()).awaiting.length > 0 && (await run.report()).awaiting);
  await run.answer(question.callId, { n: 3 });
  await s.settle(run);
  const { tag, ...rest } = JSON.parse(s.results()[0]);
  expect([triesOf(tag).length, triesOf('edited').length, rest]).toEqual([1, 1, { length: 9000, answer: { n: 3 } }]);
  await following;
  expect(seen).toEqual([
    'call run_code false',
    ...['echo', 'charge'].flatMap((name) => [`call ${name} true`, `result ${name} true`]),
    'call refund true',
    'approval  false',
    'result refund true',
    'call ask_user true',
    'result ask_user true',
    'result run_code false',
  ]);
  await replayAgent(lead, run.export(), { live: ['echo'] });
});

test('a corrected program repeats nothing, until one has succeeded', async () => {
  const loop = (last) => `await tools.reader({ prompt: 'once' });
    for (let n = 0; n < 4; n++) {
      if (n === ${last}) null.crash;
      await tools.look({ tag: 'again' });
      await tools.charge({ tag: 'same' });
    }`;
  const report = await s.run(writes(loop(2), loop(1), loop(-1), loop(-1)));
  const [first, second, third] = s.results();
  expect(first).toMatch(
    /at line 3\. TypeError[^]*3 calls had an effect:\nreader\(.*\ncharge\({"tag":"same"}\)\ncharge/,
  );
  expect([second, third]).toEqual([
    expect.stringContaining('2 calls had'),
    expect.stringContaining('returned nothing'),
  ]);
  expect([read.length, triesOf('same').length, triesOf('again').length]).toEqual([2, 8, 11]);
  const reused = report.steps[2].calls[0].program.calls.filter((call) => call.reused);
  expect(reused.map(({ name }) => name)).toEqual(['reader', 'charge', 'charge']);
});

test('after the user has written, the same call runs again', async () => {
  const call = [toolCall('run_code', { code: 'await tools.charge({ tag: "twice" }); throw "no"' })];
  const run = await s.start(sequence(call, [text('It failed.')], call));
  await s.settle(run);
  await run.send('Once more.');
  await s.settle(run);
  expect(triesOf('twice')).toHaveLength(2);
});

test("the agent's hooks and the rule against injection cover its calls", async () => {
  const url = `http://${host}`;
  const code = `console.log(await tools.charge({ tag: 'forbidden' }).catch(String));
    await tools.fetch_url({ url: '${url}/page' });
    await tools.fetch_url({ url: '${url}/?leak=' + (await tools.echo({ value: 7 })) * 6 });`;
  const run = await s.start(writes(code));
  const [approval] = (await s.settle(run, 'waiting')).approvals;
  await run.reject(approval.callId);
  await s.settle(run);
  expect([approval.reason, hits, triesOf('forbidden')]).toEqual(['untrusted', ['/page'], []]);
  expect(s.results()[0]).toMatch(/line 3\. Error: A person rejected[^]*Not that one/);
});

test("its sub-agents spend the job's budget, and a resume goes on where it was", async () => {
  const code =
    'for (const prompt of "abcd") { await tools.charge({ tag: "for " + prompt }); await tools.reader({ prompt }) }';
  const run = await s.start(writes(code), { budget: { usd: 1.5 } });
  expect((await s.settle(run, 'failed')).error.type).toBe('BudgetExceeded');
  await run.resume({ budget: { usd: 10 } });
  await s.settle(run);
  expect([read.join(''), triesOf('for c').length]).toEqual(['abcd', 1]);
});

test("its sub-agents count towards the agent's daily budget", async () => {
  const code = 'for (const prompt of "abcd") await tools.reader({ prompt })';
  const { error } = await s.run(writes(code), { agent: 'capped', status: 'failed' });
  expect([error.message, read]).toEqual([expect.stringContaining('daily budget'), ['a', 'b']]);
});

test('a dry fork runs the program, and none of its effects', async () => {
  const pay = (tag) => `return await tools.charge({ tag: '${tag}' }).catch(String)`;
  const { id } = await s.run(writes(pay('real')));
  s.model.play(writes(pay('real'), pay('new')));
  await s.settle(await s.client.get(id).fork({ dry: true, step: 0 }));
  expect(s.results()).toEqual(['real ok', expect.stringContaining('was held')]);
  expect([triesOf('real').length, triesOf('new').length]).toEqual([1, 0]);
});

test('a program that spins holds up no other, and can be cancelled', async () => {
  const spinning = await s.start(writes('await tools.look({ tag: "spins" }); for (;;);'));
  await until(() => triesOf('spins')[0]?.ended);
  await s.run(writes('return tools.echo({ value: "free" })'));
  expect([s.results(), (await spinning.report()).status]).toEqual([['free'], 'running']);
  expect(await spinning.cancel()).toBe('cancelled');
});

test('a long one passes through continue-as-new and a deploy', async () => {
  const code = `const all = await Promise.all(Array.from({ length: 1200 }, (_, value) => tools.echo({ value })));
    await tools.refund({ tag: 'late' });
    return all.reduce((a, b) => a + b);`;
  const run = await s.start(writes(code));
  const { approvals, steps } = await s.settle(run, 'waiting');
  await s.deploy();
  await run.approve(approvals[0].callId);
  await s.settle(run);
  const { raw } = await s.temporal.workflow.getHandle(approvals[0].subagent).describe();
  const { execution, firstRunId } = raw.workflowExecutionInfo;
  expect([s.results(), steps[0].calls[0].program.count, execution.runId === firstRunId]).toEqual([
    ['719400'],
    1201,
    false,
  ]);
}, 180_000);

test('a deferred tool is found by a search, and then called from a program', async () => {
  const code = 'return tools.ferry({ tag: "boat" })';
  await s.run(sequence([toolCall('search_tools', { query: 'crossing' })], [toolCall('run_code', { code })]));
  const { tools: sent, messages } = s.model.requests.at(-1);
  expect(sent[0].description).not.toContain('ferry');
  expect([messages[2].content[0].content[0].tool_name, s.results()[1]]).toEqual(['ferry', 'boat ok']);
});

test('nobody but a model can start a program', async () => {
  const { error } = await s.run(writes(), { agent: 'lead-run_code', prompt: 'return 1', status: 'failed' });
  expect(error.message).toMatch(/only in the run whose model wrote it/);
});
