// Temporal's UI answers any web page that finds it. This proxy guards it, in the embedded service and in Compose.
import { once } from 'node:events';
import { createServer, type IncomingMessage, request, type Server, type ServerResponse } from 'node:http';
import { pipeline } from 'node:stream/promises';
import { errorMessage } from '../../common/errors.js';
import type { ListenAddress } from '../../settings/settings.js';

export const OTHER_ORIGIN = 'This port answers only the Temporal UI, opened on 127.0.0.1 or localhost.';

/** Creates a server that handles only the requests of a page on its own loopback origin. */
export function createUiProxy(handle: (incoming: IncomingMessage, response: ServerResponse) => Promise<void>): Server {
  return createServer((incoming, response) => {
    if (!isOwnOrigin(incoming)) return refuse(response, 403, OTHER_ORIGIN);
    handle(incoming, response).catch((error: unknown) =>
      response.headersSent ? response.destroy() : refuse(response, 502, errorMessage(error)),
    );
  });
}

/** A page that rebinds its own name to loopback still sends that name. Any port will do, for tunnels. */
function isOwnOrigin({ headers: { host = '', origin } }: IncomingMessage): boolean {
  return /^(127\.0\.0\.1|localhost)(:\d+)?$/.test(host) && (origin === undefined || origin === `http://${host}`);
}

export function refuse(response: ServerResponse, status: number, message: string): void {
  response.writeHead(status, { 'content-type': 'application/json' }).end(JSON.stringify({ message }));
}

/** `body` takes the place of the request's own. */
export async function forward(
  incoming: IncomingMessage,
  response: ServerResponse,
  upstream: ListenAddress,
  body?: string | Buffer,
): Promise<void> {
  const outgoing = request({ ...upstream, path: incoming.url, method: incoming.method, headers: incoming.headers });
  response.on('close', () => outgoing.destroy());
  if (body === undefined) incoming.pipe(outgoing);
  else {
    outgoing.removeHeader('transfer-encoding');
    outgoing.setHeader('content-length', Buffer.byteLength(body)).end(body);
  }
  const [answer] = (await once(outgoing, 'response').catch(() => {
    throw new Error('The Temporal server is not answering. See: longhaul status');
  })) as [IncomingMessage];
  outgoing.on('error', () => response.destroy());
  await pipeline(answer, response.writeHead(answer.statusCode ?? 502, answer.rawHeaders));
}
