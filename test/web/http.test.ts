import { execFile } from 'node:child_process';
import { once } from 'node:events';
import { createServer, get } from 'node:http';
import { promisify } from 'node:util';
import { getRequestListener } from '@hono/node-server';
import { jest } from '@jest/globals';
import { Client } from '@temporalio/client';
import { z } from 'zod';
import { connect } from '../../src/client/index.js';
import { RunHandle } from '../../src/client/run-handle.js';
import { openConnection } from '../../src/history/connection.js';
import { RunReader } from '../../src/history/reader.js';
import { defineAgent, defineTool, subagent } from '../../src/index.js';
import { sequence, text, toolCall, toolResults } from '../../src/testing/index.js';
import { askUser } from '../../src/tools/index.js';
import { serveConsole } from '../../src/web/console/server.js';
import { createHandler } from '../../src/web/index.js';
import { startStack, until } from '../support/stack.js';
import { collect, readEvents, textIn } from './sse.js';

const tool = (name, options) => defineTool({ name, description: name, inputSchema: z.object({}), ...options });
const tools = [
  tool('refund', { needsApproval: true, run: () => 'refunded' }),
  tool('broken', { run: () => Promise.reject(new Error("ENOENT: open '/srv/app/keys.json'")) }),
  askUser(),
  subagent(defineAgent({ name: 'helper' })),
];
const authorize = ({ headers }) => headers.has('x-user') && { labels: { user: headers.get('x-user') }, approves: true };

let s, handler, served;
const newHandler = (options) => createHandler({ client: s.client, basePath: '/api', authorize, ...options });
const toInit = (body, headers) => ({
  method: body ? 'POST' : 'GET',
  body: JSON.stringify(body),
  headers: { 'content-type': 'application/json', ...headers },
});
const ask = (user, path, body, { to = handler, ...headers } = {}) =>
  to(new Request(`http://localhost/api${path}`, toInit(body, { 'x-user': user, ...headers })));
const read = async (...args) => (await ask(...args)).json();
const pathOf = (id) => `/runs/${encodeURIComponent(id)}`;
const outcome = async (response) => [response.status, (await response.json()).error?.code];

async function start(script, status, options) {
  s.model.play(script);
  const { id } = await read('ada', '/runs', { prompt: 'go' }, options);
  return { id, path: pathOf(id), report: status && (await s.settle(s.client.get(id), status)) };
}

beforeAll(async () => {
  s = await startStack([defineAgent({ name: 'main', tools })]);
  handler = newHandler();
  served = await serveConsole({ client: s.client, token: 'secret' });
});
afterAll(() => (served.close(), s.close()));
afterEach(() => jest.restoreAllMocks());

describe('the handler', () => {
  test("shows no route another caller's run, sub-agent or batch", async () => {
    const script = sequence([toolCall('helper', { prompt: 'help' })], [text('Helped.')], [toolCall('refund', {}, 'r')]);
    const { id, path, report } = await start(script, 'waiting');
    const batch = await s.client.startBatch('helper', ['row'], { labels: { user: 'ada' } });
    await batch.wait();
    const [{ id: row }] = await collect(batch.results());
    const child = report.steps[0].calls[0].subagent;
    const body = { callId: 'r', text: 'x', result: 'x' };
    for (const target of [id, child, batch.id, row, 'x'.repeat(3000)].map(pathOf)) {
      const gets = ['', '/events'].map((route) => ask('bob', target + route));
      const posts = ['send', 'approve', 'reject', 'answer', 'cancel'].map((to) => ask('bob', `${target}/${to}`, body));
      for (const response of await Promise.all([...gets, ...posts]))
        expect(await outcome(response)).toEqual([404, 'NotFound']);
    }
    for (const query of ['', 'label=user%3Dada', `batch=${batch.id}`])
      expect(await read('bob', `/runs?${query}`)).toEqual({ runs: [] });
    expect((await read('ada', pathOf(row))).status).toBe('completed');
    expect(await outcome(await ask('ada', `${pathOf(child)}/send`, { text: 'x' }))).toEqual([400, 'InvalidInput']);
    expect(await outcome(await ask('ada', '/inbox'))).toEqual([404, 'NotFound']);

    for (const slip of [{ by: 'root' }, { approved: false }, { inputs: {} }])
      expect(await outcome(await ask('ada', `${path}/approve`, { callId: 'r', ...slip }))).toEqual([
        400,
        'InvalidInput',
      ]);
    await ask('ada', `${path}/approve`, { callId: 'r' });
    expect(await outcome(await ask('ada', `${path}/reject`, { callId: 'r' }))).toEqual([409, 'AlreadyDecided']);
    expect((await s.settle(s.client.get(id))).steps[1].calls[0].decisions[0].by).toBe('user=ada');
  });

  test.each([
    [{ prompt: 'go', labels: { user: 'bob' } }, 'no field "labels". The fields are: prompt.'],
    [{ prompt: 'go', budget: { steps: 9 } }, 'no field "budget"'],
    [{ promt: 'go' }, 'no field "promt". Did you mean "prompt"?'],
  ])('refuses the body %j', async (body, message) => {
    expect((await read('ada', '/runs', body)).error.message).toContain(message);
  });

  test('gives a spent run no new budget, and its caller no path and no command', async () => {
    const { id, path } = await start(() => [toolCall('broken')], 'failed', {
      to: newHandler({ budget: { steps: 1 } }),
    });
    await ask('ada', `${path}/send`, { text: 'more' });
    expect((await ask('bob', path)).status).toBe(404);
    await s.settle(s.client.get(id), 'failed');
    expect(s.model.requests).toHaveLength(1);
    await until(async () => (await s.client.list({ status: 'failed' })).some((run) => run.id === id));
    for (const route of [path, `${path}/events`, '/runs?status=failed']) {
      const body = await (await ask('ada', route)).text();
      expect(body).toContain('BudgetExceeded');
      expect(body).not.toMatch(/\/srv|thrown|--max|\.ts:/);
    }
  });

  test.each([
    ['a URL', '/runs', { prompt: [{ type: 'image', source: { type: 'url', url: 'http://127.0.0.1/a' } }] }, 400],
    ['a file id', '/runs', { prompt: [{ type: 'document', source: { type: 'file', file_id: 'f' } }] }, 400],
    ['an empty prompt', '/runs', { prompt: ' ' }, 400],
    ['a large body', '/runs', { prompt: 'x'.repeat(2000) }, 413],
    ['a wrong status', '/runs?status=odd', undefined, 400],
    ['a control character', '/runs?batch=%00', undefined, 400],
    ['a wrong cursor', '/runs?cursor=odd', undefined, 400],
    ['a cursor on February 30', '/runs?cursor=open-2027-02-30T07:00:00.000000000Z', undefined, 400],
    ['a cursor at no time of day', '/runs?cursor=ended-2027-02-01T24:00:00.000000000Z', undefined, 400],
  ])('refuses %s', async (_, path, body, status) => {
    expect((await ask('ada', path, body, { to: newHandler({ maxBodyBytes: 1000 }) })).status).toBe(status);
  });

  test('lets authorize throw, and keeps what it threw from the caller', async () => {
    jest.spyOn(console, 'error').mockImplementation(() => {});
    const response = await ask('ada', '/runs', undefined, {
      to: newHandler({ authorize: () => Promise.reject('key') }),
    });
    expect([response.status, await response.text()]).toEqual([500, expect.not.stringContaining('key')]);
  });

  test('mounts on node:http, where authorize may read the body', async () => {
    const signed = newHandler({ authorize: async (request) => (await request.text()) && { labels: { user: 'cy' } } });
    const listener = getRequestListener(signed, { overrideGlobalObjects: false });
    const server = createServer((request, response) => void listener(request, response));
    await once(server.listen(0, '127.0.0.1'), 'listening');
    s.model.play(sequence());
    const response = await fetch(`http://127.0.0.1:${server.address().port}/api/runs`, toInit({ prompt: ['go'] }));
    expect((await s.settle(s.client.get((await response.json()).id))).labels).toEqual({ user: 'cy' });
    server.close().closeAllConnections();
  });

  test('on node:http, a refused upload does not break the next request', async () => {
    const listener = getRequestListener(handler, { overrideGlobalObjects: false });
    const server = createServer((request, response) => void listener(request, response));
    await once(server.listen(0, '127.0.0.1'), 'listening');
    const refused = await fetch(`http://127.0.0.1:${server.address().port}/api/runs`, toInit({ prompt: 'go' }));
    expect([refused.status, refused.headers.get('connection')]).toEqual([401, 'close']);
    server.close().closeAllConnections();
  });

  test('with a function for its client, connects at the first request, and again after a failure', async () => {
    jest.spyOn(console, 'error').mockImplementation(() => {});
    const client = jest.fn().mockRejectedValueOnce(new Error('No service')).mockResolvedValue(s.client);
    const to = newHandler({ client });
    expect(client).not.toHaveBeenCalled();
    for (const status of [503, 200, 200]) expect((await ask('ada', '/runs', undefined, { to })).status).toBe(status);
    expect(client).toHaveBeenCalledTimes(2);
  });

  test('answers 503 when Temporal does not', async () => {
    jest.spyOn(console, 'error').mockImplementation(() => {});
    const silent = createServer().on('connection', (socket) => socket.removeAllListeners('data').pause());
    await once(silent.listen(0, '127.0.0.1'), 'listening');
    const connection = openConnection({ address: `127.0.0.1:${silent.address().port}` });
    const client = await connect({ client: new Client({ connection }), taskQueue: 'none' });
    const asked = [{ prompt: 'go' }, undefined].map((body) =>
      ask('ada', '/runs', body, { to: newHandler({ client }) }),
    );
    for (const response of await Promise.all(asked)) expect(await outcome(response)).toEqual([503, 'Unavailable']);
    await connection.close();
    silent.close().closeAllConnections();
  });

  test('loads no worker code', async () => {
    const hook = `export function resolve(name, context, next) {
      if (/@temporalio\\/(worker|core-bridge|workflow|activity)|\\/(worker|activities|workflows)[/.]/.test(name)) throw new Error(name);
      return next(name, context);
    }`;
    const program = `(await import('node:module')).register('data:text/javascript,${encodeURIComponent(hook)}');
      await import('longhaul/http');
      console.log(process.report.getReport().sharedObjects.filter((path) => path.endsWith('.node')));`;
    const { stdout } = await promisify(execFile)(process.execPath, ['--input-type=module', '-e', program]);
    expect(stdout).toBe('[]\n');
  });
});

describe('a stream of events', () => {
  const open = async (path, options) => readEvents(await ask('ada', `${path}/events`, undefined, options));

  test('goes on after any of its events, and gives 204 after the last', async () => {
    const { path, id } = await start(sequence([text('One.'), toolCall('broken')], [text('Two.')]), 'completed');
    const all = await collect(await open(path));
    expect(all.map(({ type }) => type).join()).toBe('message,text,step,call,result,text,step,end');
    for (const [index, event] of all.entries())
      expect(await collect(await open(path, { 'last-event-id': event.id }))).toEqual(all.slice(index + 1));
    const afterEnd = { 'last-event-id': all.at(-1).id };
    expect((await ask('ada', `${path}/events`, undefined, afterEnd)).status).toBe(204);
    await s.client.get(id).send('Again');
    expect((await collect(await open(path, afterEnd))).map(({ type }) => type).join()).toBe('message,text,step,end');
  });

  test('goes on in the middle of a reply, on a new server', async () => {
    const whole = Array.from({ length: 100 }, (_, n) => `word${n} `).join('');
    const { path } = await start(() => ({ content: [text(whole)], delayMs: 40 }));
    const first = await collect(await open(path), ({ type }) => type === 'text');
    const rest = await collect(await open(path, { to: newHandler(), 'last-event-id': first.at(-1).id }));
    expect(textIn([...first, ...rest])).toBe(whole);
    expect(rest.map(({ type }) => type).filter((type) => type !== 'text')).toEqual(['step', 'end']);
  });

  test('has the live text of a reply that began between its two reads of the run', async () => {
    s.model.play(sequence({ content: [text('word '.repeat(400))], delayMs: 20, fault: 'stall' }));
    const run = await s.client.start('main', 'go');
    await until(() => s.model.requests.length === 1);
    jest.spyOn(RunReader.prototype, 'snapshot').mockImplementationOnce(async function () {
      const now = await this.snapshot();
      const workflowExecutionInfo = { ...now.description.workflowExecutionInfo, historyLength: 2 };
      return { ...now, description: { ...now.description, workflowExecutionInfo, pendingActivities: [] } };
    });
    let last;
    for await (last of run.events({ signal: AbortSignal.timeout(15_000) })) if (last.type === 'text') break;
    expect(last.text).toContain('word');
    await run.cancel();
  });

  test('shares its reader, and tells nobody of a wait that is over', async () => {
    s.model.play(sequence());
    const run = await s.client.start('main', 'Hi', { chat: true, labels: { user: 'ada' } });
    await s.settle(run, 'waiting');
    const readers = jest.spyOn(RunHandle.prototype, 'rounds');
    const streams = await Promise.all(Array.from({ length: 20 }, () => open(pathOf(run.id))));
    const isLast = ({ type, step }) => type === 'waiting' && step === 2;
    const early = Promise.all(streams.map((stream) => collect(stream, isLast)));
    await run.send('More');
    const late = await collect(await open(pathOf(run.id)), ({ type }) => type === 'waiting');
    expect(late.at(-1)).toMatchObject({ type: 'waiting', step: 2 });
    expect((await early).map(textIn)).toEqual(streams.map(() => 'donedone'));
    expect(readers.mock.calls.length).toBeLessThanOrEqual(2);
    await until(() => readers.mock.calls.every(([{ signal }]) => signal.aborted));
  });
});

describe('the console', () => {
  const call = (path, body) =>
    fetch(new URL(`/api${path}`, served.url), toInit(body, { authorization: 'Bearer secret' }));
  const json = async (...args) => (await call(...args)).json();

  test.each([
    [{}, 401],
    [{ authorization: 'Bearer wrong' }, 401],
    [{ authorization: 'Bearer secret', host: 'example.test' }, 403],
    [{ authorization: 'Bearer secret', origin: 'http://127.0.0.1:1' }, 403],
    [{ authorization: 'Bearer secret' }, 200],
  ])('answers %j with %d', async (headers, status) => {
    const [response] = await once(get(new URL('/api/schedules', served.url), { headers }), 'response');
    expect(response.resume().statusCode).toBe(status);
    expect(response.headers['content-security-policy']).toContain("default-src 'none'");
  });

  test('says that a port is taken', async () => {
    const port = Number(new URL(served.url).port);
    await expect(serveConsole({ client: s.client, port })).rejects.toThrow(/in use.*--port/);
  });

  test('takes a batch from its inbox to its results and a dry fork', async () => {
    const calls = [toolCall('refund', {}, 'r'), toolCall('ask_user', { question: 'Why?' }, 'q')];
    s.model.play((request) => (toolResults(request).length > 0 ? [text('Done.')] : calls));
    const batch = await s.client.startBatch('main', ['row']);
    const waiting = () =>
      until(async () => {
        const { requests } = await json(`/inbox?batch=${batch.id}`);
        return requests.length > 0 && requests;
      });
    const { runId } = (await waiting()).find(({ kind, batch: of }) => kind === 'approval' && of === batch.id);
    const path = pathOf(runId);
    expect((await json(`${path}/details`)).holdups).toContainEqual({ type: 'approval', callId: 'r' });
    await call(`${path}/approve`, { callId: 'r' });
    const [next] = await waiting();
    expect(next).toMatchObject({ kind: 'answer', callId: 'q', agent: 'main' });
    await call(`${path}/answer`, { callId: 'q', result: 'Because.' });
    await until(async () => (await json(`/batches/${batch.id}`)).endedAt);
    expect(await json(`${path}/results/r`)).toEqual({ result: 'refunded' });
    await until(async () => (await json(`/batches/${batch.id}/results`)).endedAt);
    expect(await (await call(`/batches/${batch.id}/csv`)).text()).toContain('row,completed,Done.');
    const { id } = await json(`/batches/${batch.id}/fork`, {});
    await s.client.getBatch(id).wait();
    expect(await json(`/batches/${id}`)).toMatchObject({ forkOf: batch.id, status: 'completed' });
    for (const route of [`/batches/${batch.id}/diff/${id}`, `/batches/${id}/triage`, `/find/${id}`])
      expect((await call(route)).status).toBe(200);
    expect(await json(`${path}/resume`, {})).toEqual({ resumed: false });
    await s.settle(s.client.get((await json(`${path}/fork`, { step: 1, dry: true })).id));
  });
});

test("an operator's fork of a caller's run is hidden from that caller, unless it is live", async () => {
  s.model.play(() => [text('Done.')]);
  const run = s.client.get((await read('eve', '/runs', { prompt: 'go' })).id);
  await run.wait();
  const forks = await Promise.all([{}, { dry: true }, { live: true }].map((options) => run.fork(options)));
  for (const fork of forks) await fork.wait();
  await until(async () => (await s.client.list({ labels: { user: 'eve' }, status: 'completed' })).length === 4);
  expect(await Promise.all(forks.map(async ({ id }) => (await ask('eve', pathOf(id))).status))).toEqual([
    404, 404, 200,
  ]);
  expect(new Set((await read('eve', '/runs')).runs.map(({ id }) => id))).toEqual(new Set([run.id, forks[2].id]));
});

/** The status of each read of the run, and the ids in each list. */
async function lookFor(user, id, batch = id) {
  const reads = await Promise.all(['', '/events'].map(async (end) => (await ask(user, pathOf(id) + end)).status));
  const queries = ['', '?kind=batch', `?batch=${batch}`, '?status=completed', '?status=cancelled'];
  const lists = await Promise.all(queries.map((query) => read(user, `/runs${query}`)));
  return { reads, isListed: lists.some(({ runs }) => runs.some((run) => run.id === id)) };
}
const HIDDEN = { reads: [404, 404], isListed: false };

test("so is a fork of a caller's batch, with its rows", async () => {
  s.model.play(() => [text('Done.')]);
  const labels = { user: 'fay' };
  const batch = await s.client.startBatch('main', [{ key: 'a', prompt: 'go' }], { labels });
  await batch.wait();
  const forks = await Promise.all([{}, { dry: true }, { live: true }].map((options) => batch.fork(options)));
  for (const fork of forks) await fork.wait();
  await until(async () => (await s.client.list({ labels, status: 'completed' })).length === 8);
  for (const { id } of forks.slice(0, 2))
    expect([await lookFor('fay', id), await lookFor('fay', `${id}/a`, id)]).toEqual([HIDDEN, HIDDEN]);
  expect((await read('fay', '/runs?kind=batch')).runs.map(({ id }) => id)).toEqual([forks[2].id, batch.id]);
});

test('a fork stays hidden while it goes on, and when it ends before it has copied its origin', async () => {
  s.model.play(() => [text('Done.')]);
  const labels = { user: 'gus' };
  const run = s.client.get((await s.run(() => [text('Done.')], { labels })).id);
  const fork = await run.fork({ dry: true });
  await fork.wait();
  await s.stopWorkers();
  await fork.send('More.');
  const cut = await run.fork({ dry: true });
  await s.temporal.workflow.getHandle(cut.id).cancel();
  await until(async () => (await s.client.list({ labels, status: 'running' })).length === 2);
  const whileStarting = await lookFor('gus', fork.id);
  await s.addWorker();
  await Promise.all([fork.wait(), cut.wait()]);
  expect([whileStarting, await lookFor('gus', cut.id)]).toEqual([HIDDEN, HIDDEN]);
});

test('an id that no database can hold is not found', async () => {
  for (const id of ['a\0b', 'x'.repeat(1001)]) expect((await ask('ada', pathOf(id))).status).toBe(404);
});
