import { messageOf } from '../core/errors.js';
import type { Settings } from '../settings/settings.js';
import { remembered } from './home.js';
import type { LogFile } from './log-file.js';
import { killServersOf } from './orphans.js';
import { hiddenHost, randomPort, reclaimPort } from './ports.js';
import type { ServerStatus } from './protocol.js';
import { type Server, type ServerOptions, startServer } from './server.js';
import { CODEC_PATH, openGateway } from './ui-gateway.js';
import { Backoff } from './waiting.js';

interface Place {
  options: ServerOptions;
  ui: string;
}

/** Keeps one server running on the home's database, at one address. */
export class ServerKeeper {
  status: ServerStatus | null = null;
  #place?: Promise<Place>;
  #server?: Promise<Server & { status: ServerStatus }>;
  #stopping = false;
  readonly #backoff = new Backoff();

  constructor(
    private readonly home: string,
    private readonly binary: string,
    private readonly log: LogFile,
    private readonly settings: () => Settings,
  ) {}

  /** The server, once it serves. Starts it now if it is down. */
  running(): Promise<Server & { status: ServerStatus }> {
    if (this.#stopping) return Promise.reject(new Error('The embedded service is stopping.'));
    return (this.#server ??= this.#start().catch((error: unknown) => {
      this.#lost(messageOf(error), this.#backoff.afterFailedStart());
      throw error;
    }));
  }

  async stop(): Promise<void> {
    this.#stopping = true;
    if (this.status) await (await this.#server)?.stop();
    // One that is still starting has no handle yet, and nothing to lose.
    else await killServersOf(this.home);
  }

  async #start(): Promise<Server & { status: ServerStatus }> {
    await killServersOf(this.home);
    const { options, ui } = await (this.#place ??= this.#settle());
    const server = await startServer(options);
    const startedAt = performance.now();
    this.status = { pid: server.pid, address: server.address, ui };
    this.log.write('supervisor', 'info', 'The server is up', this.status);
    void server.exited.then((how) =>
      this.#lost(`The server ended (${how})`, this.#backoff.afterExit(performance.now() - startedAt)),
    );
    return { ...server, status: this.status };
  }

  #lost(reason: string, restartInMs: number): void {
    this.status = null;
    this.#server = undefined;
    if (this.#stopping) return;
    this.log.write('supervisor', 'warn', reason, { restartInMs });
    setTimeout(() => void this.running().catch(() => {}), restartInMs);
  }

  /** Clients and links to the UI outlive the supervisor, so the ports stay the same where they can. */
  async #settle(): Promise<Place> {
    const memory = remembered<{ server: number; ui: number }>(this.home, 'ports');
    const before = memory.read();
    const ports = { server: await reclaimPort(before?.server), ui: await reclaimPort(before?.ui) };
    await memory.write(ports);
    const host = hiddenHost();
    const upstream = { host, port: await randomPort(host) };
    const options = {
      directory: this.home,
      binary: this.binary,
      port: ports.server,
      ui: { ...upstream, codecEndpoint: CODEC_PATH },
      onLine: (line: string) => {
        // Its banner would lead people to the UI's hidden address.
        if (!line.startsWith('Temporal ')) this.log.linesOf('server')(line);
      },
    };
    return { options, ui: await openGateway({ port: ports.ui, upstream, settings: this.settings }) };
  }
}
