import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer as createHttpServer, request } from 'node:http';
import * as http2 from 'node:http2';
import { connect, createServer } from 'node:net';
import { buffer } from 'node:stream/consumers';
import { gzipSync } from 'node:zlib';
import { openGrpcGateway } from '../../src/embedded/gateways/grpc.js';
import { findPeerUser, isOwnUser } from '../../src/embedded/gateways/peer.js';
import { randomPort } from '../../src/embedded/server/ports.js';
import { until } from '../support/until.js';

const cleanups = [];
afterEach(() => cleanups.splice(0).forEach((cleanup) => cleanup()));

async function listen(server) {
  await once(server.listen(0, '127.0.0.1'), 'listening');
  cleanups.push(() => server.close());
  return server.address().port;
}

describe("a connection's user", () => {
  const ends = { localAddress: '127.0.0.1', localPort: 0x1f90, remoteAddress: '127.0.0.1', remotePort: 0xc001 };
  const row = (from, to, { state = '01', user = 1001, inode = 77 } = {}) =>
    `   3: ${from} ${to} ${state} 00000000:00000000 00:00000000 00000000  ${user}        0 ${inode} 1 0 20 4 30 10 -1`;
  const [peer, here, mapped] = ['0100007F:C001', '0100007F:1F90', '0000000000000000FFFF0000'];

  test.each([
    ["the peer's row, not ours", [row(here, peer, { user: 1000 }), row(peer, here)], 1001],
    ['an IPv6 socket', [row(mapped + peer, mapped + here)], 1001],
    ['the same port on another address', [row('0200007F:C001', here)], undefined],
    ['a closed socket', [row(peer, here, { state: '05', user: 0, inode: 0 })], undefined],
  ])('from %s', (_, rows, user) => {
    expect(findPeerUser(rows.join('\n'), ends)).toBe(user);
  });

  test('is this one for a connection from this process, and nobody for one that does not exist', async () => {
    const server = createServer();
    const client = connect(await listen(server), '127.0.0.1');
    const [socket] = await once(server, 'connection');
    cleanups.push(() => client.destroy());
    const missing = { ...ends, localPort: socket.localPort, remotePort: 1 };
    expect([await isOwnUser(socket), await isOwnUser(missing)]).toEqual([true, false]);
  });
});

describe('the gRPC gateway', () => {
  const ROOMY = { maxSessionMemory: 100 };
  const frame = (message, compressed = 0) => Buffer.concat([Buffer.of(compressed, 0, 0, 0, message.length), message]);

  async function gatewayTo(onCall) {
    const upstream = `127.0.0.1:${await listen(http2.createServer(ROOMY).on('stream', onCall))}`;
    const prover = async () => ({ proveGrpcSignal: async (message) => Buffer.from(`${message} and proof`) });
    const gateway = await openGrpcGateway({ port: 0, upstream, prover });
    const client = http2.connect(`http://127.0.0.1:${gateway.address().port}`, ROOMY);
    cleanups.push(() => (client.destroy(), gateway.close()));
    return (method, body = '') =>
      client
        .request({ ':method': 'POST', ':path': `/temporal.api.workflowservice.v1.WorkflowService/${method}` })
        .end(body);
  }

  async function answerTo(call) {
    let status;
    for (const event of ['response', 'trailers']) call.on(event, (headers) => (status = headers['grpc-status']));
    const body = await buffer(call);
    return { status, body };
  }

  function echo(call) {
    call.respond({}, { waitForTrailers: true });
    call.on('wantTrailers', () => call.sendTrailers({ 'grpc-status': 0 })).pipe(call);
  }

  test('passes large bodies and trailers', async () => {
    const body = Buffer.alloc(3 << 20, 'abc');
    const send = await gatewayTo(echo);
    const answers = await Promise.all(Array.from({ length: 8 }, () => answerTo(send('Get', body))));
    expect(answers.map((answer) => [answer.status, answer.body.equals(body)])).toEqual(Array(8).fill(['0', true]));
  });

  test('passes an error that comes as headers alone', async () => {
    const send = await gatewayTo((call) => call.resume().respond({ 'grpc-status': 5 }, { endStream: true }));
    expect((await answerTo(send('Get'))).status).toBe('5');
  });

  test('cancels a poll that its client gives up', async () => {
    let held;
    const poll = (await gatewayTo((call) => (held = call.resume())))('Poll');
    await until(() => held);
    poll.close(http2.constants.NGHTTP2_CANCEL);
    await once(held, 'close');
    expect(held.rstCode).toBe(http2.constants.NGHTTP2_CANCEL);
  });

  test.each([
    ['before its answer', (call) => call.session.destroy()],
    ['within its answer', (call) => (call.respond({}), call.write('half', () => call.session.destroy()))],
  ])('reports a server that is lost %s as unavailable, and connects again', async (_, lose) => {
    const script = [lose, echo];
    const send = await gatewayTo((call) => script.shift()(call.on('error', () => {})));
    expect([(await answerTo(send('Get'))).status, (await answerTo(send('Get'))).status]).toEqual(['14', '0']);
  });

  test('adds a proof to a decision, compressed or not, and to no other signal', async () => {
    const send = await gatewayTo(echo);
    const [decision, message, proven] = ['decision', 'message', 'decision and proof'].map((text) => Buffer.from(text));
    const relayed = async (body) => (await answerTo(send('SignalWorkflowExecution', body))).body;
    expect(await Promise.all([frame(decision), frame(gzipSync(decision), 1), frame(message)].map(relayed))).toEqual(
      [proven, proven, message].map((sent) => frame(sent)),
    );
  });
});

test("Compose's proxy lets through only the UI's own origin", async () => {
  const [, program] = /longhaul\/(dist\/\S+\.js)/.exec(readFileSync('docker-compose.yml', 'utf8'));
  const ui = await listen(createHttpServer((_, response) => response.end()));
  const port = await randomPort();
  const proxy = spawn(process.execPath, [program, `127.0.0.1:${port}`, `127.0.0.1:${ui}`]);
  cleanups.push(() => proxy.kill());
  const statusFor = async (headers) =>
    (await once(request({ host: '127.0.0.1', port, headers, agent: false }).end(), 'response'))[0].resume().statusCode;
  await until(() => statusFor({}).catch(() => false));
  const requests = [
    { host: 'localhost:8080', origin: 'http://localhost:8080' },
    { host: 'page.example:8080' },
    { origin: 'http://page.example' },
  ];
  expect(await Promise.all(requests.map(statusFor))).toEqual([200, 403, 403]);
});
