import { setMaxListeners } from 'node:events';
import { createServer, type IncomingMessage, request, type ServerResponse } from 'node:http';
import type { Server, Socket } from 'node:net';
import { addAbortSignal, type Duplex, pipeline } from 'node:stream';
import { errorMessage } from '../../../common/errors.js';
import { connectGuarded, Refusal } from './connect.js';
import { plainHost, type Rule } from './rules.js';

/** A command must not use up the worker's descriptors. */
const MAX_CONNECTIONS = 256;
const ignore = () => {};

/** Serves one command's connections, in the worker. Disposing of it closes them all. */
export class GuardedProxy implements Disposable {
  /** Most programs do not show a proxy's reasons, so they are added to the command's output. */
  readonly failures = new Set<string>();
  readonly #end = new AbortController();
  readonly #http = createServer({ requestTimeout: 0 })
    .on('connect', (incoming, client, head) => void this.#tunnel(incoming, client, head))
    .on('request', (incoming, response) => void this.#relay(incoming, response));
  readonly #rules: Rule[];

  constructor(rules: Rule[]) {
    this.#rules = rules;
    setMaxListeners(0, this.#end.signal);
  }

  /** Takes over a listener inside the sandbox. It is an HTTP proxy, unless it stands for `forwarded` on the host. */
  serve(listener: Server, forwarded?: Rule): void {
    if (this.#end.signal.aborted) return void listener.close();
    this.#end.signal.addEventListener('abort', () => listener.close());
    listener.maxConnections = MAX_CONNECTIONS;
    listener.on('error', ignore).on('connection', (client: Socket) => {
      client.allowHalfOpen = true;
      addAbortSignal(this.#end.signal, client.on('error', ignore));
      if (!forwarded) return void this.#http.emit('connection', client);
      this.#connect(`http://${forwarded.host}:${forwarded.port}`).then(
        (server) => join(client, server),
        () => client.destroy(),
      );
    });
  }

  async #connect(address: string): Promise<Duplex> {
    try {
      const url = new URL(address);
      if (url.protocol !== 'http:') throw new Error(`${url.protocol} needs a tunnel, which CONNECT opens.`);
      const target = { host: plainHost(url), port: Number(url.port || 80) };
      const server = await connectGuarded(target, this.#rules, this.#end.signal);
      return addAbortSignal(this.#end.signal, server.on('error', ignore));
    } catch (error) {
      if (this.failures.size < 10) this.failures.add(errorMessage(error));
      throw error;
    }
  }

  async #tunnel({ url }: IncomingMessage, client: Duplex, head: Buffer): Promise<void> {
    try {
      const server = await this.#connect(`http://${url}`);
      client.write('HTTP/1.1 200 Connected\r\n\r\n');
      server.write(head);
      join(client, server);
    } catch (error) {
      client.end(`HTTP/1.1 ${statusFor(error)} Not connected\r\n\r\n`);
    }
  }

  async #relay(incoming: IncomingMessage, response: ServerResponse): Promise<void> {
    const { url = '', method } = incoming;
    const fail = (error: unknown) =>
      response.headersSent ? response.destroy() : response.writeHead(statusFor(error)).end(`${errorMessage(error)}\n`);
    try {
      const server = await this.#connect(url);
      const { host, pathname, search } = new URL(url);
      const headers = { ...incoming.headers, host, connection: 'close' };
      const outgoing = request({ method, path: pathname + search, headers, createConnection: () => server });
      outgoing.on('error', fail).on('response', (answer) => {
        // Node throws on a status below 100, and a server may send one.
        const status = Math.max(answer.statusCode ?? 0, 100);
        pipeline(answer, response.writeHead(status, answer.headers), ignore);
      });
      response.on('close', () => server.destroy());
      incoming.pipe(outgoing);
    } catch (error) {
      fail(error);
    }
  }

  [Symbol.dispose](): void {
    this.#end.abort();
  }
}

const statusFor = (error: unknown) => (error instanceof Refusal ? 403 : 502);

function join(client: Duplex, server: Duplex): void {
  pipeline(client, server, ignore);
  pipeline(server, client, ignore);
}
