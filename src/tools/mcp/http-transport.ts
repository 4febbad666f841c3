import { type FetchLike, isJSONRPCRequest, StreamableHTTPClientTransport } from '@modelcontextprotocol/client';
import { fetch } from 'undici';
import { networkDispatcher } from '../../settings/network.js';
import { NotSentError } from './not-sent.js';
import type { HttpServer } from './options.js';

/** The code of the error that stands in for a response whose stream ended without it. */
export const NO_RESPONSE = -33_000;

/** Throws `NotSentError` for a failure before the request was sent, such as one of DNS, a proxy or TLS. */
async function watchedFetch(url: string, init: object) {
  let hasLeft = false;
  const dispatcher = (await networkDispatcher()).compose((dispatch) => (options, handler) => {
    const onRequestStart = handler.onRequestStart?.bind(handler);
    handler.onRequestStart = (...args) => {
      hasLeft = true;
      onRequestStart?.(...args);
    };
    return dispatch(options, handler);
  });
  return fetch(url, { ...init, dispatcher }).catch((error: Error) => {
    throw hasLeft ? error : new NotSentError(error.message, { cause: error.cause });
  });
}

export class HttpTransport extends StreamableHTTPClientTransport {
  #started?: Promise<void>;

  constructor({ url, headers }: HttpServer) {
    super(new URL(url), { requestInit: { headers }, fetch: watchedFetch as unknown as FetchLike });
  }

  /** A second client may take over from one whose handshake was refused. */
  override start(): Promise<void> {
    return (this.#started ??= super.start());
  }

  /** Left alone, the client would wait out its timeout for a server that died in the middle of a call. */
  override send(...[message, options]: Parameters<StreamableHTTPClientTransport['send']>): Promise<void> {
    if (!isJSONRPCRequest(message)) return super.send(message, options);
    const error = { code: NO_RESPONSE, message: 'Connection closed' };
    // The client ignores a second response to a request that was answered.
    const onRequestStreamEnd = () => this.onmessage?.({ jsonrpc: '2.0', id: message.id, error });
    return super.send(message, { ...options, onRequestStreamEnd });
  }
}
