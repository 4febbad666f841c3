import { once } from 'node:events';
import { connect, constants, createServer } from 'node:http2';
import { basename } from 'node:path';

/** A relay to the Temporal server that notes the name of each gRPC call. `env` sends a worker through it. */
export async function startCallRelay(lab, { port, env }) {
  const calls = [];
  const server = connect(`http://127.0.0.1:${port}`).on('error', () => {});
  const relay = createServer().on('stream', (near, headers) => {
    calls.push(basename(headers[':path']));
    forward(near, server.request(headers));
  });
  await once(relay.listen(0, '127.0.0.1'), 'listening');
  lab.defer(() => (relay.close(), server.destroy()));
  return { calls, env: { ...env, TEMPORAL_ADDRESS: `127.0.0.1:${relay.address().port}` } };
}

/** gRPC gives a call's status in the trailers, or in the headers if there is no body. */
function forward(near, far) {
  let trailers = {};
  near.on('error', () => {}).on('close', () => far.close(constants.NGHTTP2_CANCEL));
  far.on('error', () => near.close(constants.NGHTTP2_INTERNAL_ERROR)).on('trailers', (sent) => (trailers = sent));
  far.on('response', (headers) => {
    if (near.closed) return;
    if ('grpc-status' in headers) return near.respond(headers, { endStream: true });
    near.respond(headers, { waitForTrailers: true });
    far.pipe(near.on('wantTrailers', () => near.sendTrailers(trailers)));
  });
  near.pipe(far);
}
