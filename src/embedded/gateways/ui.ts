import { once } from 'node:events';
import type { IncomingMessage, ServerResponse } from 'node:http';
import type { Socket } from 'node:net';
import { buffer, json } from 'node:stream/consumers';
import { errorMessage } from '../../common/errors.js';
import type { ListenAddress, Settings } from '../../settings/settings.js';
import type { Prover } from './prover.js';
import { isOwnUser, OTHER_USER } from './peer.js';
import { LOOPBACK } from '../server/ports.js';
import { createUiProxy, forward, OTHER_ORIGIN, refuse } from './ui-proxy.js';

export const CODEC_PATH = '/codec';
const DECISION_PATH = /^\/api\/v1\/namespaces\/default\/workflows\/([^/?]+)\/signal\/decision(\?|$)/;

interface Gateway {
  port: number;
  /** Temporal's own UI listens here, and answers anybody who finds it. */
  upstream: ListenAddress;
  settings: () => Settings;
  prover: () => Promise<Prover>;
}

/** Serves the Temporal UI and its codec endpoint as one origin, and only to that origin and this user. */
export async function openUiGateway({ port, upstream, settings, prover }: Gateway): Promise<void> {
  const admitted = new WeakMap<Socket, Promise<boolean>>();
  const server = createUiProxy(async (incoming, response) => {
    if (!(await admitted.get(incoming.socket))) return refuse(response, 403, OTHER_USER);
    if (incoming.url?.startsWith(`${CODEC_PATH}/`)) {
      if (!incoming.headers.origin) return refuse(response, 403, OTHER_ORIGIN);
      return serveCodec(incoming, response, settings).catch((error) => refuse(response, 400, errorMessage(error)));
    }
    const runId = DECISION_PATH.exec(incoming.url ?? '')?.[1];
    if (!runId) return forward(incoming, response, upstream);
    const body = await buffer(incoming);
    const proven = await (await prover()).proveUiSignal(decodeURIComponent(runId), body);
    return forward(incoming, response, upstream, proven ?? body);
  });
  server.on('connection', (socket) => admitted.set(socket, isOwnUser(socket)));
  await once(server.listen(port, LOOPBACK), 'listening');
}

async function serveCodec(incoming: IncomingMessage, response: ServerResponse, settings: () => Settings) {
  const { transcode } = await import('./ui-codec.js');
  const direction = incoming.url?.startsWith(`${CODEC_PATH}/encode`) ? 'encode' : 'decode';
  const { payloads = [] } = (await json(incoming)) as { payloads?: object[] };
  const body = JSON.stringify({ payloads: await transcode(direction, payloads, settings()) });
  response.writeHead(200, { 'content-type': 'application/json', 'cache-control': 'no-store' }).end(body);
}
