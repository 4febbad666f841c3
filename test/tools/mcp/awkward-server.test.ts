import { jest } from '@jest/globals';
import { randomPort } from '../../../src/embedded/server/ports.js';
import { call, cleanUp, listen, open, findRefusal } from './helpers.js';

const args = ['test/tools/mcp/awkward-server.mjs'];
const overStdio = (options = {}) => open({ command: process.execPath, args, ...options });
const readState = async (server) => JSON.parse(await call(server, 's__state'));

const stateless = [...args, 'stateless'];

async function overHttp(authorization = 'Bearer good', serverArgs = args) {
  const port = await randomPort();
  const start = () => listen(serverArgs, port);
  const kill = await start();
  return { server: open({ url: `http://127.0.0.1:${port}/?key=secret`, headers: { authorization } }), start, kill };
}

afterEach(cleanUp);

test('offers every page under names that the API takes, and says what it left out', async () => {
  const { tools, notices } = await overStdio().list();
  expect(findRefusal(tools.map((tool) => tool.definition))).toBeUndefined();
  expect(tools.map((tool) => tool.name)).toEqual(
    expect.arrayContaining(['s__a_b', 's__files_read', 's__bare', 's__gateway']),
  );
  expect(notices).toEqual([
    expect.stringContaining('no name'),
    expect.stringContaining('"a_b" was left out: an earlier tool'),
    expect.stringContaining('"scalar" was left out: its input is not an object'),
  ]);
});

test("another worker maps each name back to the server's, and lists only once", async () => {
  const renamed = (await overStdio().list()).tools.slice(0, 6);
  const other = overStdio();
  const reached = await Promise.all(renamed.map(async ({ name }) => JSON.parse(await call(other, name)).name));
  expect(reached).toEqual(['a.b', 'a/b', 'a_b', 'files.read', 'x'.repeat(80), 'جستجو']);
  expect(JSON.parse(await call(other, 's__filter', { ids__: [1] })).input).toEqual({ 'ids[]': [1] });
  expect(await readState(other)).toMatchObject({ lists: 1 });
});

test('options narrow the tools and override the hints', async () => {
  const { tools, notices } = await overStdio({
    tools: ['filter', 'state', 'typo'],
    idempotent: (tool) => (tool === 'filter' ? true : undefined),
    needsApproval: (tool, input) => (tool === 'filter' ? input['ids[]'].length > 1 : undefined),
  }).list();
  const [filter, state] = tools;
  expect(tools.map((tool) => tool.idempotent)).toEqual([true, true]);
  expect(await filter.needsApproval({ ids__: [1] })).toBe(false);
  expect(await filter.needsApproval({ ids__: [1, 2] })).toBe(true);
  expect(await state.needsApproval({})).toBe(false);
  expect(notices[0]).toContain('no tool "typo"');
});

test('makes something of any result', async () => {
  const server = overStdio();
  const give = (...content) => call(server, 's__give', { content });
  const text = (words) => ({ type: 'text', text: words });
  const blob = (mimeType) => ({ type: 'resource', resource: { uri: 'x:1', mimeType, blob: 'aGk=' } });
  expect(await call(server, 's__give', {})).toBe('');
  expect(await give(text(''), { type: 'audio', data: 'aGk=', mimeType: 'audio/wav' })).toMatch(/^\[2 bytes of audio/);
  for (const mimeType of ['image/jpg', 'text/plain', undefined]) {
    expect(await give({ type: 'image', data: 'aGk=', mimeType })).toMatchObject([{ type: 'image' }]);
  }
  expect(await give({ type: 'hologram', depth: 3 }, null)).toContain('"depth":3');
  expect(await give(blob('text/csv'))).toBe('Resource x:1:\nhi');
  expect(await give(blob('application/pdf'))).toMatchObject([{ type: 'text' }, { type: 'document' }]);

  const structuredContent = { rows: [7] };
  expect(await call(server, 's__give', { structuredContent })).toBe('{"rows":[7]}');
  expect(await call(server, 's__give', { structuredContent, content: [text('One row')] })).toBe(
    'One row\n{"rows":[7]}',
  );
  expect(await call(server, 's__give', { structuredContent, content: [text('Row 7')] })).toBe('Row 7');

  const failed = call(server, 's__give', { isError: true, content: [] });
  await expect(failed).rejects.toMatchObject({ name: 'ToolError', message: expect.stringContaining('no reason') });
  await expect(call(server, 's__refuse')).rejects.toMatchObject({ name: 'ToolError', message: 'Not like that' });
});

describe.each([
  ['stdio', async () => overStdio()],
  ['HTTP', async () => (await overHttp()).server],
  ['stdio without a handshake', async () => overStdio({ args: stateless })],
  ['HTTP without a handshake', async () => (await overHttp(undefined, stateless)).server],
])('over %s', (_, start) => {
  test('takes an odd list and an odd result, and makes each call once', async () => {
    const server = await start();
    expect(await call(server, 's__give', { content: [{ type: 'hologram' }] })).toContain('hologram');
    expect(await readState(server)).toMatchObject({ lists: 1, calls: ['give', 'state'] });
  });

  test('reports progress, passes a cancel on, and keeps the connection', async () => {
    const server = await start();
    const { pid } = await readState(server);
    const cancel = new AbortController();
    const context = { signal: cancel.signal, progress: (text) => cancel.abort(new Error(`Saw ${text}`)) };
    await expect(call(server, 's__hang', {}, context)).rejects.toThrow('Saw hanging');
    while ((await readState(server)).cancelled === 0);
    expect(await readState(server)).toMatchObject({ pid, cancelled: 1 });
  });

  test.each([
    ['s__crash', 'UnknownOutcomeError'],
    ['s__crash_reading', 'Error'],
  ])('a crash in %s throws %s', async (tool, name) => {
    await expect(call(await start(), tool)).rejects.toMatchObject({
      name,
      message: expect.stringContaining('was lost'),
    });
  });
});

describe('a server without a handshake', () => {
  test('is started once', async () => {
    expect(await readState(overStdio({ args: stateless }))).toMatchObject({ refusals: 1 });
  });

  test('gets the arguments that it wants in headers', async () => {
    const { server } = await overHttp(undefined, stateless);
    expect(JSON.parse(await call(server, 's__route', { region: 'eu' })).input).toEqual({ region: 'eu', header: 'eu' });
  });

  test('that asks for input gives an error result, and keeps its connection', async () => {
    const server = overStdio({ args: stateless });
    const asking = call(server, 's__give', {
      resultType: 'input_required',
      inputRequests: { a: { method: 'roots/list' } },
    });
    await expect(asking).rejects.toMatchObject({
      name: 'ToolError',
      message: expect.stringContaining('asks for input'),
    });
    expect(await readState(server)).toMatchObject({ calls: ['give', 'state'] });
  });

  test('that turns away the second request of a call may have run it', async () => {
    const { server } = await overHttp(undefined, stateless);
    const halfDone = call(server, 's__give', { resultType: 'input_required', requestState: 'half' });
    await expect(halfDone).rejects.toMatchObject({ name: 'UnknownOutcomeError' });
  });
});

test("an older server's reason to refuse the handshake is passed on", async () => {
  const refuse = `require('readline').createInterface(process.stdin).on('line', (line) => {
    const { id, method } = JSON.parse(line);
    const message = method === 'initialize' ? 'The licence has expired' : 'Method not found';
    console.log(JSON.stringify({ jsonrpc: '2.0', id, error: { code: -32600, message } }));
  })`;
  await expect(overStdio({ args: ['-e', refuse] }).list()).rejects.toThrow('The licence has expired');
});

test('a call may run for hours', async () => {
  const server = overStdio();
  const { pid } = await readState(server);
  const cancel = new AbortController();
  const progress = () => {
    jest.advanceTimersByTime(5 * 3_600_000);
    setImmediate(() => cancel.abort(new Error('Still running')));
  };
  jest.useFakeTimers({ doNotFake: ['nextTick', 'setImmediate'] });
  const outcome = await call(server, 's__hang', {}, { signal: cancel.signal, progress }).catch((error) => error);
  jest.useRealTimers();
  expect(outcome.message).toBe('Still running');
  expect(await readState(server)).toMatchObject({ pid });
});

test('restarts a stdio server after a crash, without listing or repeating the call, and ends it on close', async () => {
  const server = overStdio();
  await expect(call(server, 's__crash')).rejects.toThrow('was lost');
  const { pid, ...state } = await readState(server);
  expect(state).toMatchObject({ lists: 0, calls: ['state'] });
  await server.close();
  expect(() => process.kill(pid, 0)).toThrow('ESRCH');
});

test('a call that an HTTP server never took is retryable, and the retry opens a new session', async () => {
  const { server, start, kill } = await overHttp();
  await server.list();
  await kill();
  const killAgain = await start();
  await expect(call(server, 's__a_b')).rejects.toMatchObject({ name: 'RetryableError' });
  expect(await readState(server)).toMatchObject({ calls: ['state'] });

  await killAgain();
  const killLast = await start();
  expect((await server.list()).tools).not.toEqual([]);

  await killLast();
  await new Promise((resolve) => setTimeout(resolve, 100));
  await expect(call(server, 's__a_b')).rejects.toMatchObject({ name: 'RetryableError' });
});

test.each(['s__drop', 's__gateway'])('%s has an unknown outcome, and spares the call beside it', async (tool) => {
  const { server } = await overHttp();
  const cancel = new AbortController();
  const beside = call(server, 's__hang', {}, { signal: cancel.signal }).catch((error) => error.message);
  await expect(call(server, tool)).rejects.toMatchObject({ name: 'UnknownOutcomeError' });
  await readState(server);
  cancel.abort(new Error('Still running'));
  expect(await beside).toBe('Still running');
});

test('says why a server cannot be reached, without its secrets', async () => {
  const missing = open({ command: 'no-such-mcp-server' });
  expect(await missing.find('other__tool')).toBeUndefined();
  await expect(missing.list()).rejects.toThrow(/"s" cannot be reached by running "no-such-mcp-server".*ENOENT/);
  await expect(overStdio({ args: ['-e', 'console.error("TOKEN is not set")'] }).list()).rejects.toThrow(
    'TOKEN is not set',
  );
  const { message } = await (await overHttp('Bearer secret')).server.list().catch((error) => error);
  expect(message).toContain('HTTP 401');
  expect(message).not.toContain('secret');
});

test.each([
  [{ name: 'a.b', command: 'x' }, 'a name is'],
  [{ command: 'x', needApproval: true }, /needApproval.*needsApproval/],
  [{ command: 'x', tools: 'read' }, 'tools must be an array'],
  [{ command: 'x', timeout: '30' }, 'timeout must be a duration'],
  [{ command: 'x', headers: { key: 'a' } }, 'headers is for a server with a url'],
  [{ url: 'http://127.0.0.1', env: { KEY: 'a' } }, 'env is for a server with a command'],
  [{}, 'either a command or a url'],
  [{ command: 'x', url: 'http://127.0.0.1' }, 'either a command or a url'],
  [{ url: 'localhost:3000' }, 'must start with http'],
  [{ url: 'http://me:secret@127.0.0.1' }, 'cannot hold a password'],
  [{ url: 'http://127.0.0.1', headers: { key: 'a\nb' } }, 'the header "key"'],
])('refuses %j at definition', (options, message) => {
  expect(() => open(options)).toThrow(message);
});
