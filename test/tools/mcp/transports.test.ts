import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { connect } from 'node:net';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { text } from 'node:stream/consumers';
import { fileURLToPath } from 'node:url';
import { randomPort } from '../../../src/embedded/server/ports.js';
import { cleanUp as afterTest, folderWith, until } from '../support.js';
import { call, cleanUp, listen, open } from './helpers.js';

afterEach(cleanUp);

const SERVER = fileURLToPath(new URL('awkward-server.mjs', import.meta.url));
/** As with npx, the server is the child of a launcher. A timer keeps it alive after its input ends. */
const LAUNCHED = {
  command: 'sh',
  args: ['-c', '"$@"; exit', 'sh', process.execPath, '--import=data:text/javascript,setTimeout(()=>{},1e5)', SERVER],
};

const isRunning = (pid) => /^\s*[^Z\s]/.test(String(spawnSync('ps', ['-o', 'stat=', '-p', `${pid}`]).stdout));

/** Another process that calls the server's tool `state` as `state()`, and prints what `script` logs. */
function worker(options, script, env = {}) {
  const start = `
    const { mcpServer } = await import(process.argv[1]);
    const tool = await mcpServer({ name: 's', ...JSON.parse(process.argv[2]) }).find('s__state');
    const state = () => tool.run({}, { signal: new AbortController().signal });`;
  const index = new URL('../../../dist/index.js', import.meta.url).href;
  const args = ['--input-type=module', '-e', start + script, index, JSON.stringify(options)];
  const child = spawn(process.execPath, args, { env: { PATH: process.env.PATH, ...env } });
  afterTest(() => child.kill('SIGKILL'));
  const lines = createInterface(child.stdout)[Symbol.asyncIterator]();
  const stderr = text(child.stderr);
  /** Fails with the worker's own error if it ends first, so that the test does not wait for its timeout. */
  async function nextLine() {
    const { done, value } = await lines.next();
    if (done) throw new Error(`The worker ended: ${await stderr}`);
    return value;
  }
  return { child, nextLine };
}

test('a server behind a launcher ends on close', async () => {
  const server = open(LAUNCHED);
  const { pid } = JSON.parse(await call(server, 's__state'));
  await server.close();
  expect(isRunning(pid)).toBe(false);
});

test('a server behind a launcher ends when the worker is killed', async () => {
  const { child, nextLine } = worker(LAUNCHED, 'console.log(await state());');
  const { pid } = JSON.parse(await nextLine());
  expect(isRunning(pid)).toBe(true);
  child.kill('SIGKILL');
  await until(() => !isRunning(pid));
});

test('a call that waits in vain for its server to start again is retryable', async () => {
  const cwd = folderWith();
  const args = ['-c', 'test -e stuck && exec cat 3>&1 >/dev/null; exec "$@"', 'sh', process.execPath, SERVER];
  const server = open({ command: 'sh', args, cwd, timeout: '300 ms' });
  await expect(call(server, 's__crash')).rejects.toThrow('was lost');
  writeFileSync(join(cwd, 'stuck'), '');
  await expect(call(server, 's__a_b')).rejects.toMatchObject({ name: 'RetryableError' });
});

test('HTTP goes through the proxy, and a call that the proxy turns away is retryable', async () => {
  const port = await randomPort();
  await listen([SERVER], port);
  const sockets = [];
  let isOpen = true;
  const proxy = createServer().on('connect', (_, socket) => {
    socket.on('error', () => {});
    if (!isOpen) return void socket.end('HTTP/1.1 502 Bad Gateway\r\n\r\n');
    sockets.push(socket);
    socket.write('HTTP/1.1 200 OK\r\n\r\n');
    socket.pipe(connect(port, '127.0.0.1').on('error', () => {})).pipe(socket);
  });
  await once(proxy.listen(0, '127.0.0.1'), 'listening');
  afterTest(() => proxy.close());

  // Nothing listens at this address, so only the proxy leads to the server.
  const url = `http://127.0.0.1:${await randomPort()}`;
  const script = `
    console.log(await state());
    process.stdin.on('data', () => state().catch(({ name }) => name).then(console.log));`;
  // Without NO_PROXY, a loopback address is reached directly.
  const env = { HTTP_PROXY: `http://127.0.0.1:${proxy.address().port}`, NO_PROXY: '' };
  const { child, nextLine } = worker({ url, headers: { authorization: 'Bearer good' } }, script, env);
  expect(JSON.parse(await nextLine()).calls).toEqual(['state']);

  isOpen = false;
  await Promise.all(sockets.filter(({ closed }) => !closed).map((socket) => once(socket.end().resume(), 'close')));
  child.stdin.write('again');
  expect(await nextLine()).toBe('RetryableError');
});
