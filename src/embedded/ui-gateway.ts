import { once } from 'node:events';
import { createServer, type IncomingMessage, request, type ServerResponse } from 'node:http';
import { json } from 'node:stream/consumers';
import { pipeline } from 'node:stream/promises';
import { messageOf } from '../core/errors.js';
import type { Settings } from '../settings/settings.js';
import { LOOPBACK } from './ports.js';

export const CODEC_PATH = '/codec';

interface Gateway {
  port: number;
  /** Temporal's own UI, which answers anybody who finds it. */
  upstream: { host: string; port: number };
  settings: () => Settings;
}

/** Serves the Temporal UI and its codec endpoint as one origin, and to that origin alone. */
export async function openGateway({ port, upstream, settings }: Gateway): Promise<string> {
  const server = createServer((incoming, response) => {
    const isCodec = incoming.url?.startsWith(`${CODEC_PATH}/`);
    if (!isOwnOrigin(incoming) || (isCodec && !incoming.headers.origin)) {
      return void refuse(response, 403, 'This port answers only the Temporal UI, opened on 127.0.0.1 or localhost.');
    }
    (isCodec ? transcode(incoming, response, settings) : forward(incoming, response, upstream)).catch((error) =>
      response.headersSent ? response.destroy() : refuse(response, isCodec ? 400 : 502, messageOf(error)),
    );
  });
  await once(server.listen(port, LOOPBACK), 'listening');
  return `http://${LOOPBACK}:${port}`;
}

/** A page that rebinds its own name to loopback still sends that name. Any port will do, for tunnels. */
function isOwnOrigin({ headers: { host = '', origin } }: IncomingMessage): boolean {
  return /^(127\.0\.0\.1|localhost)(:\d+)?$/.test(host) && (origin === undefined || origin === `http://${host}`);
}

function refuse(response: ServerResponse, status: number, message: string): ServerResponse {
  return response.writeHead(status, { 'content-type': 'application/json' }).end(JSON.stringify({ message }));
}

async function forward(incoming: IncomingMessage, response: ServerResponse, upstream: Gateway['upstream']) {
  const outgoing = request({ ...upstream, path: incoming.url, method: incoming.method, headers: incoming.headers });
  response.on('close', () => outgoing.destroy());
  const [answer] = (await once(incoming.pipe(outgoing), 'response').catch(() => {
    throw new Error('The Temporal server is not answering. See: longhaul status');
  })) as [IncomingMessage];
  outgoing.on('error', () => response.destroy());
  await pipeline(answer, response.writeHead(answer.statusCode ?? 502, answer.rawHeaders));
}

async function transcode(incoming: IncomingMessage, response: ServerResponse, settings: () => Settings) {
  const { decodeForUi, encodeForUi } = await import('./ui-codec.js');
  const convert = incoming.url?.startsWith(`${CODEC_PATH}/encode`) ? encodeForUi : decodeForUi;
  const { payloads = [] } = (await json(incoming)) as { payloads?: object[] };
  const body = JSON.stringify({ payloads: await convert(payloads, settings()) });
  response.writeHead(200, { 'content-type': 'application/json', 'cache-control': 'no-store' }).end(body);
}
