import { jest } from '@jest/globals';
import { StreamableHTTPClientTransport } from '@modelcontextprotocol/client';
import { z } from 'zod';
import { connect } from '../../src/client/index.js';
import { defineAgent, defineTool, subagent } from '../../src/index.js';
import { apiError, sequence, text, toolCall } from '../../src/testing/index.js';
import { askUser } from '../../src/tools/index.js';
import { createMcpHandler } from '../../src/web/index.js';
import { APPROVE, connectMcp, idOf, wordsOf } from '../support/mcp-client.js';
import { startStack, until } from '../support/stack.js';

const paid = [];
let release;
const tool = (name, options) => defineTool({ name, description: name, inputSchema: z.looseObject({}), ...options });
const pay = { needsApproval: true, parallel: true, run: ({ usd }) => (paid.push(usd), 'paid') };
const tools = [
  tool('pay', pay),
  tool('wire', pay),
  tool('strict', { ...pay, inputSchema: z.object({ usd: z.number().refine((usd) => usd > 0, 'Too low') }) }),
  tool('hold', {
    run: (_, { signal }) => new Promise((end) => ((release = end), signal.addEventListener('abort', end))),
  }),
  tool('sign', { external: true, run: () => {} }),
  askUser(),
];
const agents = [
  defineAgent({
    name: 'main',
    description: 'Handles tickets.',
    tools: [...tools, subagent(defineAgent({ name: 'helper', tools }))],
  }),
  defineAgent({ name: 'sorter', output: z.object({ team: z.string() }) }),
  defineAgent({ name: 'tenant', context: z.object({ tenant: z.string() }), system: ({ tenant }) => tenant }),
  defineAgent({ name: 'get_run' }),
];

let s;
const opened = [];
beforeAll(async () => (s = await startStack(agents)));
afterAll(() => s.close());
afterEach(async () => {
  await Promise.all(opened.splice(0).map(({ client }) => client.close()));
  [paid.length, release] = [0, undefined];
  jest.restoreAllMocks();
});

const ADA = { labels: { user: 'ada' }, approves: true };
const ENDPOINT = 'http://localhost/any/path';

/** Each request gets a new handler, as if the web server had restarted. */
const serve = (url, init, { caller = ADA, ...options } = {}) =>
  createMcpHandler({ client: s.client, agents, wait: '50s', authorize: () => caller, ...options })(
    new Request(url, init),
  );

async function open({ era, hasTasks, respond, ...options } = {}) {
  const fetch = (url, init) => serve(url, init, options);
  const transport = new StreamableHTTPClientTransport(new URL(ENDPOINT), { fetch });
  opened.push(await connectMcp(transport, { era, hasTasks, respond }));
  return opened.at(-1);
}

const play = (...replies) => s.model.play(sequence(...replies));
const payment = (usd = 5) => [toolCall('pay', { usd }, 'p')];
const reach = (mcp, id, status) => until(() => mcp.tasks.get(id).then((task) => task.status === status && task));
const openUser = (options) => open({ hasTasks: true, respond: () => APPROVE, ...options });

describe.each(['legacy', 'modern'])('a %s client without tasks', (era) => {
  test('gets a tool for each agent, and an answer', async () => {
    const mcp = await open({ era });
    const { tools: listed } = await mcp.client.listTools();
    expect(await mcp.names()).toEqual(['main', 'sorter', 'tenant', 'get_run_agent', 'get_run', 'cancel_run']);
    expect(listed[0]).toMatchObject({
      description: expect.stringMatching(/^Handles/),
      inputSchema: { required: ['prompt'] },
    });
    play([text('Hello.')]);
    expect((await mcp.call('get_run_agent')).content).toEqual([{ type: 'text', text: 'Hello.' }]);
    play([text('{"team":"billing"}')]);
    const typed = await mcp.call('sorter');
    expect([typed.structuredContent, wordsOf(typed)]).toEqual([{ team: 'billing' }, '{"team":"billing"}']);
  });

  test('gets the id of a long job, and later its answer', async () => {
    play([toolCall('hold')], [text('Done.')]);
    const id = idOf(await (await open({ era, wait: '10ms' })).call('main'));
    (await until(() => release))('held');
    expect(wordsOf(await (await open({ era })).call('get_run', { id }))).toBe('Done.');
  });

  test('cannot approve without a form, and can cancel', async () => {
    play(payment());
    const mcp = await open({ era });
    const waiting = await mcp.call('main');
    const id = idOf(waiting);
    expect(wordsOf(waiting)).toMatch(/approval of a call of pay[^]*for a person/);
    expect(wordsOf(waiting)).not.toContain('longhaul');
    expect((await mcp.call('get_run', { id, approve: true })).isError).toBe(true);
    const cancelled = await mcp.call('cancel_run', { id });
    expect([cancelled.isError, wordsOf(cancelled)]).toEqual([undefined, `The run ${id} was cancelled.`]);
    expect([(await mcp.call('get_run', { id })).isError, paid]).toEqual([true, []]);
  });
});

test('a form shows the whole input and why it asks, and the approval goes on record', async () => {
  const input = { usd: 5, note: `${'long '.repeat(20_000)}\u202eend` };
  play([toolCall('pay', input)], [text('Paid.')]);
  const mcp = await open({ respond: () => APPROVE, caller: { labels: { user: 'once' }, approves: ['pay'] } });
  const result = await mcp.call('main');
  const [{ message }] = mcp.forms;
  expect(message).toMatch(/wants to call pay\. The agent's rules/);
  expect([JSON.parse(message.slice(message.indexOf('{'))), message.includes('\u202e')]).toEqual([input, false]);
  expect([wordsOf(result), paid, s.model.requestCount]).toEqual(['Paid.', [5], 2]);
  const { steps } = await s.client.get(result['_meta']['longhaul/run'].id).report();
  expect(JSON.stringify(steps[0].calls[0])).toContain('"by":"user=once"');
});

test.each([
  [{ action: 'accept', content: { approve: false, reason: 'Too much.' } }, /Too much/],
  [{ action: 'decline' }, /reject/i],
])('a form rejects with %j', async (response, told) => {
  play(payment(), [text('Not paid.')]);
  expect(wordsOf(await (await open({ respond: () => response })).call('main'))).toBe('Not paid.');
  expect([s.results()[0], paid]).toEqual([expect.stringMatching(told), []]);
});

test.each([{ action: 'cancel' }, { action: 'accept', content: {} }])('%j decides nothing', async (response) => {
  play(payment(), [text('Paid.')]);
  const mcp = await open({ respond: () => response });
  const id = idOf(await mcp.call('main'));
  expect([mcp.forms.length, (await s.client.get(id).report()).approvals.length]).toEqual([1, 1]);
  expect(wordsOf(await (await open({ respond: () => APPROVE })).call('get_run', { id }))).toBe('Paid.');
});

test('a response that comes after a decision elsewhere does not count, and the result says so', async () => {
  play(payment(), [text('Not paid.')]);
  const respond = ({ message }) =>
    s.client
      .get(/run-\w+/.exec(message)[0])
      .reject('p')
      .then(() => APPROVE);
  const result = await (await open({ respond })).call('main');
  expect([wordsOf(result), paid]).toEqual([expect.stringMatching(/^Not paid\.\n.*did not count/), []]);
});

test('a question goes to the user, also one who may approve nothing', async () => {
  play([toolCall('ask_user', { question: 'Which?', options: ['tea', 'coffee'] })], [text('Tea it is.')]);
  const respond = () => ({ action: 'accept', content: { answer: 'tea' } });
  const mcp = await open({ respond, caller: { labels: ADA.labels } });
  expect([wordsOf(await mcp.call('main')), s.results()]).toEqual(['Tea it is.', ['tea']]);
  expect(mcp.forms[0].message).toContain('Which?\n- tea\n- coffee');
});

test('a long answer comes in pages that split no character', async () => {
  const answer = `a${'😀語'.repeat(15_000)}`;
  play([text(answer)]);
  const mcp = await open();
  const pages = [await mcp.call('main')];
  for (let next; (next = pages.at(-1).content[1]);)
    pages.push(await mcp.call('get_run', JSON.parse(/\{.*/.exec(next.text)[0])));
  const texts = pages.map(({ content }) => content[0].text);
  expect([texts.join('') === answer, texts.map((page) => Buffer.byteLength(page) <= 40_000)]).toEqual([
    true,
    [true, true, true],
  ]);
  expect(wordsOf(await mcp.call('get_run', { id: idOf(pages[0]), offset: 1e6 }))).toContain('smaller offset');
});

test('the context and the budget come from the server, and bad input starts nothing', async () => {
  play([text('Hi.')]);
  const mcp = await open();
  expect(wordsOf(await mcp.call('tenant'))).toContain('context.tenant');
  expect(wordsOf(await mcp.call('tenant', { prompt: 'Go', context: { tenant: 'x' } }))).toContain('"context"');
  expect(wordsOf(await mcp.call('main', { prompt: ' ' }))).toContain('The prompt is empty');
  expect(wordsOf(await mcp.call('get_run', { id: 'a\0\ud800' }))).toBe('There is no such run.');
  expect(s.model.requestCount).toBe(0);
  await (await open({ caller: { ...ADA, context: { tenant: 'acme' } } })).call('tenant');
  expect(JSON.stringify(s.model.requests[0].system)).toContain('acme');
  play([toolCall('unknown')], [text('Hi.')]);
  expect(wordsOf(await (await open({ budget: { steps: 1 } })).call('main'))).toContain('BudgetExceeded');
});

test('a run that no worker takes says so', async () => {
  const client = await connect({ client: s.temporal, taskQueue: 'nobody' });
  expect(wordsOf(await (await open({ client, wait: '10ms' })).call('main'))).toContain('waits for a worker');
});

describe('a task', () => {
  test('is the run, never expires, and is read by another client', async () => {
    play([toolCall('hold')], [text('{"team":"x"}')]);
    const first = await open({ hasTasks: true });
    const task = await first.startTask('main');
    expect([task, await first.tasks.get(task.taskId)]).toMatchObject(
      [0, 1].map(() => ({ status: 'working', ttlMs: null })),
    );
    await first.client.close();
    (await until(() => release))('held');
    const mcp = await open({ hasTasks: true });
    const { result } = await reach(mcp, task.taskId, 'completed');
    expect(wordsOf(result)).toBe((await s.client.get(task.taskId).report()).text);
    await mcp.tasks.cancel(task.taskId);
    expect((await mcp.tasks.get(task.taskId)).status).toBe('completed');
  });

  test('that is cancelled cancels the run', async () => {
    play([toolCall('hold')]);
    const mcp = await open({ hasTasks: true });
    const { taskId } = await mcp.startTask('main');
    await mcp.tasks.cancel(taskId);
    expect([await mcp.tasks.get(taskId), await s.client.find(taskId)]).toMatchObject([
      { status: 'cancelled' },
      { status: 'cancelled' },
    ]);
  });

  test("of a failed run completes with an error that lacks the server's insides", async () => {
    play(apiError(401, 'authentication_error', 'Bad key in /srv/app/.env'));
    const mcp = await open({ hasTasks: true });
    const { taskId } = await mcp.startTask('main');
    const { result } = await reach(mcp, taskId, 'completed');
    const words = `The run ${taskId} failed. Authentication: The run failed because of a problem on the server.`;
    expect([result.isError, wordsOf(result)]).toEqual([true, words]);
  });

  test('goes on working while it waits for an outside answer, or for an approval that it cannot ask for', async () => {
    play([toolCall('sign', {}, 'x')], payment(), [text('Done.')]);
    const [mcp, formless] = [await openUser(), await open({ hasTasks: true })];
    const { taskId } = await mcp.startTask('main');
    const says = ({ tasks }, words) =>
      until(() => tasks.get(taskId).then((task) => task.statusMessage.includes(words) && task));
    expect((await says(mcp, 'the result of sign')).status).toBe('working');
    await s.client.get(taskId).answer('x', 'signed');
    expect((await says(formless, 'a call of pay')).status).toBe('working');
    await s.client.get(taskId).approve('p');
    expect(wordsOf((await reach(formless, taskId, 'completed')).result)).toBe('Done.');
  });

  test("asks for each of a sub-agent's approvals, and takes them one at a time", async () => {
    const calls = [toolCall('pay', { usd: 1 }), toolCall('wire', { usd: 2 })];
    play([toolCall('helper', { prompt: 'Pay' })], calls, [text('Helped.')], [text('Done.')]);
    const mcp = await openUser();
    const { taskId } = await mcp.startTask('main');
    const asked = async () => Object.entries((await mcp.tasks.get(taskId)).inputRequests ?? {});
    const forms = await until(() => asked().then((found) => found.length === 2 && found));
    const keyFor = (name) => forms.find(([, { params }]) => params.message.includes(`call ${name}.`))[0];
    const [{ subagent: below }] = (await s.client.get(taskId).report()).approvals;
    expect(forms[0][1].params.message).toContain(`The sub-agent ${below}`);
    expect((await mcp.tasks.get(below)).status).toBe('working');
    await mcp.tasks.update(taskId, { [keyFor('pay')]: APPROVE });
    expect((await asked()).map(([key]) => key)).toEqual([keyFor('wire')]);
    await mcp.tasks.update(taskId, { [keyFor('wire')]: { action: 'decline' } });
    await reach(mcp, taskId, 'completed');
    expect(paid).toEqual([1]);
  });

  test('has a new key for a request that is asked again or has changed, and an old response decides nothing', async () => {
    play([toolCall('strict', { usd: 5 }, 'p')], [text('Done.')]);
    const mcp = await openUser();
    const { taskId } = await mcp.startTask('main');
    const run = s.client.get(taskId);
    const keys = [];
    async function nextForm() {
      const [key, { params }] = await until(async () =>
        Object.entries((await mcp.tasks.get(taskId)).inputRequests ?? {}).find(([key]) => !keys.includes(key)),
      );
      for (const old of keys) await mcp.tasks.update(taskId, { [old]: APPROVE });
      keys.push(key);
      return params.message;
    }
    await nextForm();
    await run.approve('p', { input: { usd: -1 } });
    expect(await nextForm()).toContain('Too low');
    await run.send('Think again.');
    expect(await nextForm()).toContain('Think again.');
    const malformed = { [keys[2]]: { action: 'accept', content: { approve: 'yes' } } };
    await expect(mcp.tasks.update(taskId, malformed)).rejects.toMatchObject({ code: -32602 });
    expect((await run.report()).approvals).toHaveLength(1);
    await mcp.tasks.cancel(taskId);
    expect(paid).toEqual([]);
  });
});

describe('over HTTP', () => {
  async function startWaiting() {
    play(payment());
    const ada = await openUser();
    const { taskId: id } = await ada.startTask('main');
    const [key] = Object.keys((await reach(ada, id, 'input_required')).inputRequests);
    return { id, approval: { [key]: APPROVE } };
  }

  test("another caller's run is like one that does not exist", async () => {
    const { id, approval } = await startWaiting();
    const caller = { labels: { user: 'bob' }, approves: true };
    const [bob, plain] = [await openUser({ caller }), await open({ caller, respond: () => APPROVE })];
    const tryAll = async (id) => {
      const retry = { name: 'main', arguments: { prompt: 'Go' }, requestState: id, inputResponses: approval };
      const tasks = [bob.tasks.get(id), bob.tasks.update(id, approval), bob.tasks.cancel(id)];
      const calls = [plain.call('get_run', { id }), plain.call('cancel_run', { id }), plain.client.callTool(retry)];
      return Promise.all([
        ...tasks.map((task) => task.catch(({ message }) => message)),
        ...calls.map(async (call) => wordsOf(await call)),
      ]);
    };
    const refusals = [
      ...Array(3).fill(expect.stringMatching(/Task not found$/)),
      ...Array(3).fill('There is no such run.'),
    ];
    for (const each of [id, 'run-none']) expect(await tryAll(each)).toEqual(refusals);
    await expect(bob.tasks.get('')).rejects.toThrow('Task not found');
    expect(await s.client.get(id).report()).toMatchObject({ status: 'waiting', approvals: [{ callId: 'p' }] });
  });

  test.each([undefined, ['wire']])(
    'a caller who approves %j gets no form, and its response is refused',
    async (approves) => {
      const { id, approval } = await startWaiting();
      const mcp = await openUser({ caller: { labels: ADA.labels, approves } });
      expect((await mcp.tasks.get(id)).status).toBe('working');
      expect([idOf(await mcp.call('get_run', { id })), mcp.forms]).toEqual([id, []]);
      await expect(mcp.tasks.update(id, approval)).rejects.toThrow('Somebody else has to decide');
      expect((await s.client.get(id).report()).approvals).toHaveLength(1);
    },
  );

  test('a request is refused as the other handler refuses it', async () => {
    jest.spyOn(console, 'error').mockImplementation(() => {});
    const body = JSON.stringify({ jsonrpc: '2.0', id: 1, method: 'tools/list' });
    async function refusal(options, type = 'application/json') {
      const response = await serve(ENDPOINT, { method: 'POST', headers: { 'content-type': type }, body }, options);
      return [response.status, (await response.json()).error.code];
    }
    expect(await refusal({ caller: null })).toEqual([401, 'Unauthorized']);
    expect(await refusal({ caller: { labels: { user: undefined } } })).toEqual([500, 'Internal']);
    expect(await refusal({ maxBodyBytes: 10 })).toEqual([413, 'TooLarge']);
    expect(await refusal({}, 'text/plain')).toEqual([415, 'InvalidInput']);
    expect(await refusal({ client: () => Promise.reject(new Error('Down')) })).toEqual([503, 'Unavailable']);
  });

  test('an error that nobody foresaw goes only to the log', async () => {
    const log = jest.spyOn(console, 'error').mockImplementation(() => {});
    jest.spyOn(s.client, 'find').mockRejectedValue(new Error('secret'));
    const mcp = await open({ hasTasks: true });
    const words = "The request failed. The server's log says why.";
    expect(wordsOf(await mcp.call('get_run', { id: 'any' }))).toBe(words);
    await expect(mcp.tasks.get('any')).rejects.toThrow(words);
    expect(log.mock.calls[0][0].message).toBe('secret');
    play([text('Hi.')]);
    expect(wordsOf(await (await open()).call('main'))).toMatch(/log says why\.\nThe run run-\w+ has started/);
  });
});
