import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { createServer as createNetServer } from 'node:net';
import { findProxy } from '../../../src/tools/sandbox/network/connect.js';
import { allowsAddress, findRule, parseRules } from '../../../src/tools/sandbox/network/rules.js';
import { describeWithSandbox } from '../../support/sandbox.js';
import { cleanUp } from '../support.js';
import { sandboxWith, setEnv } from './support.js';

/** The guard knows longhaul's ports by number alone, so no other test's Temporal may have this one on 127.0.0.1. */
async function reservePort() {
  const holder = createNetServer((socket) => socket.destroy());
  await once(holder.listen(0, '127.0.0.1'), 'listening');
  cleanUp(() => holder.close());
  return holder.address().port;
}

async function listen(host = '127.0.0.1', port = 0) {
  const server = createServer((request, response) => response.end(`reached ${request.url}`));
  await once(server.listen(port, host), 'listening');
  cleanUp(() => server.close().closeAllConnections());
  return { server, address: `${host}:${server.address().port}` };
}

const fetching = (address) =>
  `node -e "fetch('http://${address}/a').then((r) => r.text()).then(console.log, () => console.log('closed'))"`;
/** Sends a plain request to the proxy, as curl and pip do for http:// addresses. */
const asking = (address) =>
  `node -e "http.get(process.env.http_proxy, { path: 'http://${address}/b', agent: false }, (r) => r.pipe(process.stdout))"`;

describeWithSandbox("the sandbox's network", () => {
  test("is closed by default, and `true` does not open this machine's servers", async () => {
    const [{ run }, { address }] = [sandboxWith(), await listen()];
    expect((await run(fetching(address))).stdout).toBe('closed\n');
    const { stdout, stderr } = await run(`${fetching(address)}; ${asking(address)}`, { network: true });
    expect(stdout).toMatch(/^closed\n.*internal address/);
    expect(stderr).toMatch(/sandbox's network.*internal address/);
  });

  test('reaches the listed hosts and no other', async () => {
    const [local, proxied] = [await listen(), await listen('127.0.0.2', await reservePort())];
    const other = await listen('127.0.0.2');
    const network = [local.address.replace('127.0.0.1', 'localhost'), proxied.address];
    const commands = [
      fetching(local.address),
      fetching(proxied.address),
      fetching(other.address),
      asking(proxied.address),
    ];
    const { stdout, stderr } = await sandboxWith().run(commands.join(';'), { network });
    expect(stdout).toBe('reached /a\nreached /a\nclosed\nreached /b');
    expect(stderr).toContain(`${other.address} is not among the hosts`);
  });

  test("never reaches longhaul's own ports, even if they are listed", async () => {
    const own = [await listen(), await listen(), await listen()].map(({ address }) => address);
    setEnv({ TEMPORAL_ADDRESS: own[0], LONGHAUL_UI_URL: `http://${own[1]}`, LONGHAUL_HEALTH_ADDRESS: own[2] });
    const program = `const s = http.createServer((q, r) => r.end('reached')).listen(0, '127.0.0.1', () => console.log('%s', s.address().port))`;
    const likeTemporal = spawn(process.execPath, ['-e', program, 'start-dev']);
    cleanUp(() => likeTemporal.kill());
    own.push(`127.0.0.1:${Number(await once(likeTemporal.stdout, 'data'))}`);
    const { stdout } = await sandboxWith().run([...own.map(asking), fetching(own[3])].join(';'), { network: own });
    expect(stdout).toBe(`${own.map((address) => `${address} is one of longhaul's own ports.\n`).join('')}closed\n`);
  });

  test("goes through the worker's proxy, whose login stays outside", async () => {
    const [{ server, address }, asked] = [await listen(), []];
    server.on('connect', ({ url, headers }, socket) => {
      asked.push([url, headers['proxy-authorization']]);
      socket.write('HTTP/1.1 200 OK\r\n\r\n');
      socket.once('data', () => socket.end('HTTP/1.1 200 OK\r\ncontent-length: 9\r\n\r\ntunnelled'));
    });
    setEnv({ https_proxy: `http://me:MADEUP@${address}`, no_proxy: '' });
    // A label this long is no valid name, so it is refused without a question to any name server.
    const host = `${'a'.repeat(64)}.invalid:8080`;
    const { stdout } = await sandboxWith().run(`${fetching(host)}; env`, { network: ['*.invalid'] });
    expect(stdout).toMatch(/^tunnelled/);
    expect(stdout).not.toContain('MADEUP');
    expect(asked).toEqual([[host, `Basic ${btoa('me:MADEUP')}`]]);
  });
});

test.each([
  ['a.example.com', 443, true],
  ['example.com', 443, false],
  ['badexample.com', 443, false],
  ['db.test', 5432, true],
  ['db.test', 22, false],
  ['x.db.test', 5432, false],
])('the list lets %s:%d be asked for: %s', (host, port, expected) => {
  expect(!!findRule(parseRules(['*.Example.com', 'db.test:5432']), { host, port })).toBe(expected);
});

test.each(['', 'a b', 'a.com/x', '*a.com', 'a.*.com', '*.', 'a.com:70000', 'localhost'])('"%s" is no rule', (entry) => {
  expect(() => parseRules([entry])).toThrow(/"network" has/);
});

test.each([
  ['93.184.216.34', ['*', 'host', 'host:8080']],
  ['10.0.0.5', ['host', 'host:8080']],
  ['::ffff:127.0.0.1', ['host:8080']],
  ['93.184.216.1', ['host:8080']],
  ...['169.254.169.254', '::ffff:a9fe:a9fe', 'fe80::1', 'fd00:ec2::254', '168.63.129.16', '0.0.0.0', '::'].map((a) => [
    a,
    [],
  ]),
])('%s is opened by %j', (address, expected) => {
  const opens = (entry) => allowsAddress(parseRules([entry])[0], address, ['93.184.216.1']);
  expect(['*', 'host', 'host:8080'].filter(opens)).toEqual(expected);
});

test("NO_PROXY takes hosts out of the worker's proxy", () => {
  const env = { HTTPS_PROXY: 'proxy.test:3128', NO_PROXY: '.corp.test, db.test:443,' };
  const proxies = ['a.corp.test', 'db.test', 'mydb.test'].map((host) => findProxy({ host, port: 443 }, env)?.host);
  expect(proxies).toEqual([undefined, undefined, 'proxy.test:3128']);
});
