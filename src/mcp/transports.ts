import {
  type FetchLike,
  isJSONRPCRequest,
  StreamableHTTPClientTransport,
  type Transport,
} from '@modelcontextprotocol/client';
import { StdioClientTransport } from '@modelcontextprotocol/client/stdio';
import { Agent, fetch } from 'undici';
import type { HttpServer, StdioServer } from './options.js';

const LARGEST_MESSAGE_BYTES = 128 * 2 ** 20;

/** The code of the error that stands in for a response whose stream ended without it. */
export const NO_RESPONSE = -33_000;

export function stdioTransport(
  { command, args, env = {}, cwd }: StdioServer,
  onStderr: (text: string) => void,
): Transport {
  const given = Object.entries(env).filter((entry): entry is [string, string] => entry[1] !== undefined);
  const transport = new StdioClientTransport({
    command,
    args,
    cwd,
    env: Object.fromEntries(given),
    stderr: 'pipe',
    maxBufferSize: LARGEST_MESSAGE_BYTES,
  });
  transport.stderr?.on('data', (chunk: Buffer) => onStderr(chunk.toString()));
  return transport;
}

// Node's own fetch gives up after five silent minutes. Here only the tool's timeout ends a call.
const dispatcher = new Agent({ headersTimeout: 0, bodyTimeout: 0 });
const patientFetch = (url: string, init: object) => fetch(url, { ...init, dispatcher });

export class HttpTransport extends StreamableHTTPClientTransport {
  constructor({ url, headers }: HttpServer) {
    super(new URL(url), { requestInit: { headers }, fetch: patientFetch as unknown as FetchLike });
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
