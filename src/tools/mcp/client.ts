import { createRequire } from 'node:module';
import {
  Client,
  type ClientOptions,
  ProtocolError,
  type Request,
  type RequestOptions,
  SdkHttpError,
  type Transport,
} from '@modelcontextprotocol/client';
import { z } from 'zod';

const { version } = createRequire(import.meta.url)('../../../package.json') as { version: string };

/** The first revision that has no `initialize`. A server that has just refused one is up, and so answers soon. */
const STATELESS = { mode: { pin: '2026-07-28' }, probe: { timeoutMs: 10_000 } };

const anyResult = z.looseObject({});

/** The library's own schemas refuse a whole list for one odd tool, and an odd result of a call that has run. */
class LenientClient extends Client {
  constructor(options?: ClientOptions) {
    super({ name: 'longhaul', version }, options);
    for (const method of ['tools/list', 'tools/call']) this.acceptResultType(method, 'complete');
  }

  override request = ((...args: Parameters<Client['request']>) =>
    args[0].method === 'tools/call'
      ? super.request(args[0] as Request, anyResult, args[1] as RequestOptions)
      : super.request(...args)) as Client['request'];

  /** The session closes the transport. The library would do so after a refused handshake, and so end the server. */
  override async close(): Promise<void> {}
}

/**
 * Opens with `initialize`, and speaks the stateless revision to a server that refuses it. The library's `auto` mode
 * asks the other way round, at which some older servers exit and others stay silent for a minute.
 */
export async function connectClient(transport: Transport): Promise<Client> {
  try {
    return await connected(new LenientClient(), transport);
  } catch (refusal) {
    if (!isRefusal(refusal) || transport.sessionId) throw refusal;
    transport.onmessage = undefined;
    return connected(new LenientClient({ versionNegotiation: STATELESS }), transport).catch((error: unknown) => {
      throw error instanceof ProtocolError || error instanceof SdkHttpError ? error : refusal;
    });
  }
}

const connected = (client: Client, transport: Transport) => client.connect(transport).then(() => client);

const isRefusal = (error: unknown) =>
  error instanceof SdkHttpError
    ? error.status < 500 && ![401, 403].includes(error.status)
    : error instanceof ProtocolError;
