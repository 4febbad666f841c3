// The server cannot tell the machine's users apart, so this gateway checks the user and passes the gRPC calls on.
import { once } from 'node:events';
import * as http2 from 'node:http2';
import { buffer } from 'node:stream/consumers';
import { gunzipSync } from 'node:zlib';
import type { Prover } from './prover.js';
import { isOwnUser, OTHER_USER } from './peer.js';
import { LOOPBACK } from '../server/ports.js';

const SIGNAL_PATH = '/temporal.api.workflowservice.v1.WorkflowService/SignalWorkflowExecution';
const PERMISSION_DENIED = 7;
const UNAVAILABLE = 14;
/** A message follows one byte that says whether it is compressed, and four that give its length. */
const PREFIX_BYTES = 5;
/** At Node's default of 10 megabytes, a few large histories at once would be refused. */
const SESSION = { maxSessionMemory: 1024 };

interface Gateway {
  port: number;
  /** The gateway passes calls on to this address. */
  upstream: string;
  prover: () => Promise<Pick<Prover, 'proveGrpcSignal'>>;
}

export async function openGrpcGateway({ port, upstream, prover }: Gateway): Promise<http2.Http2Server> {
  const gateway = http2.createServer(SESSION).on('session', (client) => {
    const admitted = isOwnUser(client.socket);
    let server: http2.ClientHttp2Session | undefined;
    client.on('close', () => server?.destroy());

    async function relay(call: http2.ServerHttp2Stream, headers: http2.IncomingHttpHeaders): Promise<void> {
      if (!(await admitted)) return fail(call, PERMISSION_DENIED, OTHER_USER);
      const body = headers[':path'] === SIGNAL_PATH ? await addProof(await buffer(call), prover) : undefined;
      if (call.closed) return;
      // A client keeps its connection while the server restarts. Each call reports a lost server for itself.
      if (!server || server.closed || server.destroyed) {
        server = http2.connect(`http://${upstream}`, SESSION).on('error', () => {});
      }
      const onward = server.request(headers);
      relayAnswer(onward, call);
      if (body) onward.end(body);
      else call.pipe(onward);
    }

    client.on('stream', (call, headers) => {
      call.on('error', () => {});
      relay(call, headers).catch(() => fail(call));
    });
  });
  await once(gateway.listen(port, LOOPBACK), 'listening');
  return gateway;
}

function relayAnswer(onward: http2.ClientHttp2Stream, call: http2.ServerHttp2Stream): void {
  let trailers: http2.OutgoingHttpHeaders = grpcStatus(UNAVAILABLE);
  // A poll that its worker has given up must end, or the server would hand it a task.
  call.on('close', () => onward.close(http2.constants.NGHTTP2_CANCEL));
  call.on('wantTrailers', () => call.sendTrailers(trailers));
  onward.on('response', (headers) => {
    if (call.closed) return;
    // An error comes as headers alone.
    const isError = 'grpc-status' in headers;
    call.respond(headers, isError ? { endStream: true } : { waitForTrailers: true });
    if (isError) onward.resume();
    else onward.pipe(call);
  });
  onward.on('trailers', (given) => (trailers = given));
  onward.on('error', () => {}).on('close', () => (call.headersSent ? call.end() : fail(call)));
}

function grpcStatus(code: number, message = 'The Temporal server is not answering. See: longhaul status') {
  return { 'grpc-status': code, 'grpc-message': message };
}

function fail(call: http2.ServerHttp2Stream, code = UNAVAILABLE, message?: string): void {
  if (call.closed || call.destroyed || call.headersSent) return;
  const headers = { ':status': 200, 'content-type': 'application/grpc', ...grpcStatus(code, message) };
  call.resume().respond(headers, { endStream: true });
}

async function addProof(body: Buffer, prover: Gateway['prover']): Promise<Buffer> {
  const message = body[0] ? gunzipSync(body.subarray(PREFIX_BYTES)) : body.subarray(PREFIX_BYTES);
  const proven = message.includes('decision') && (await (await prover()).proveGrpcSignal(message));
  if (!proven) return body;
  const prefix = Buffer.alloc(PREFIX_BYTES);
  prefix.writeUInt32BE(proven.length, 1);
  return Buffer.concat([prefix, proven]);
}
