import { randomBytes } from 'node:crypto';
import { existsSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { writeDurably } from '../../history/payloads/durable-files.js';
import { approvalKeyPath } from '../../settings/approval-proof.js';
import type { Settings } from '../../settings/settings.js';
import { type Gateways, openGateways } from '../gateways/index.js';
import { homeRecord } from '../home.js';
import { identifyHome } from './identity.js';
import type { LogFile } from '../log-file.js';
import { killServers } from './orphans.js';
import { pollFor } from '../poll.js';
import type { ServerStatus } from '../protocol.js';
import { Restarter } from './restarter.js';
import { type Server, startServer } from '../server/server.js';

const STOP_MS = 5000;

/** Keeps one server running on the home's database, at one address. */
export class ServerKeeper {
  status: ServerStatus | null = null;
  #gateways?: Promise<Gateways>;
  #notice?: string;
  #server?: Promise<Server & { status: ServerStatus }>;
  #stopping = false;
  readonly #restarter: Restarter;

  constructor(
    private readonly home: string,
    private readonly binary: string,
    private readonly log: LogFile,
    private readonly settings: () => Settings,
  ) {
    this.#restarter = new Restarter(log, () => void this.running().catch(() => {}));
  }

  /** Resolves once the server serves, and starts it now if it is down. */
  running(): Promise<Server & { status: ServerStatus }> {
    if (this.#stopping) return Promise.reject(new Error('The embedded service is stopping.'));
    return (this.#server ??= this.#start().catch((error: unknown) => {
      this.#forget();
      if (!this.#stopping) this.#restarter.afterFailedStart(error);
      throw error;
    }));
  }

  async stop(): Promise<void> {
    this.#stopping = true;
    if (this.status) await (await this.#server)?.stop();
    // A server that is still starting has no handle yet, and one whose door was killed has none any more.
    await pollFor(() => killServers(this.home).then(() => !this.#server), STOP_MS);
  }

  async #start(): Promise<Server & { status: ServerStatus }> {
    await killServers(this.home);
    const { address, ui, behind } = await (this.#gateways ??= this.#prepare());
    const server = await startServer({ ...behind, directory: this.home, binary: this.binary, onLine: this.#onLine });
    await this.#detachIfCopy(server).catch(async (error: unknown) => {
      await server.stop();
      throw error;
    });
    const startedAt = performance.now();
    this.status = { pid: server.pid, address, ui, isPrivate: !!behind.launch, notice: this.#notice };
    this.log.write('supervisor', 'info', 'The server is up', this.status);
    void server.exited.then((how) => {
      this.#forget();
      if (!this.#stopping) this.#restarter.afterExit(`The server ended (${how})`, startedAt);
    });
    return { ...server, status: this.status };
  }

  #forget(): void {
    this.status = null;
    this.#server = undefined;
  }

  async #prepare(): Promise<Gateways> {
    const { copyOf } = await identifyHome(this.home);
    if (copyOf) await rm(join(this.home, 'ports.json'), { force: true });
    const key = approvalKeyPath(this.home);
    if (!existsSync(key)) await writeDurably(key, randomBytes(32));
    return openGateways(this.home, this.binary, this.settings, this.log);
  }

  /** `copyOf` is cleared last, so a start that is cut short does this again. */
  async #detachIfCopy({ address }: Server): Promise<void> {
    const record = homeRecord(this.home).read();
    if (!record?.copyOf) return;
    const { detachCopy } = await import('./copies.js');
    this.#notice = await detachCopy(address, this.settings(), record.copyOf);
    await homeRecord(this.home).write({ ...record, copyOf: undefined });
  }

  readonly #onLine = (line: string) => {
    // The server's banner would lead people to the hidden addresses.
    if (!line.startsWith('Temporal ')) this.log.captureOutput('server')(line);
  };
}
