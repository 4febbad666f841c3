import { spawn } from 'node:child_process';
import { once } from 'node:events';
import type { Socket } from 'node:net';
import pTimeout from 'p-timeout';
import { built } from '../../common/dist.js';
import type { Environment, ListenAddress } from '../../settings/settings.js';
import { Child } from '../child.js';

const EXIT_MS = 2000;

/** The supervisor's handle on a server in a network namespace, and on the process that leads into it. */
export class Door extends Child {
  #serverPid?: number;
  #hasEnded = false;
  /** Node sends one socket at a time, and would keep those that wait for a dead process open for ever. */
  readonly #unsent = new Set<Socket>();
  readonly #started: Promise<unknown>;

  constructor(namespaceCommand: string[], command: string[], env: Environment, onLine: (line: string) => void) {
    const door = [process.execPath, built('embedded/server/door-main.js')];
    const [program = '', ...args] = [...namespaceCommand, ...door, ...command];
    super(spawn(program, args, { env, stdio: ['ignore', 'pipe', 'pipe', 'ipc'] }), onLine);
    this.#started = once(this.process, 'message').then(
      ([pid]) => (this.#serverPid = pid as number),
      () => {},
    );
    void this.exited.then(() => {
      this.#hasEnded = true;
      for (const socket of this.#unsent) socket.destroy();
    });
  }

  /** This is the server's own pid. */
  override get pid(): number {
    return this.#serverPid ?? 0;
  }

  /** Joins a connection, of which nothing has been read, to one of the server's addresses. */
  admit(socket: Socket, address: ListenAddress): void {
    if (this.#hasEnded || !this.#serverPid) return void socket.destroy();
    this.#unsent.add(socket.on('close', () => this.#unsent.delete(socket)));
    this.process.send(address, socket, { keepOpen: true }, () => socket.destroy());
  }

  /** Kills the server first, so that the door reaps it and then ends. */
  override async stop(): Promise<void> {
    await Promise.race([this.#started, this.exited]);
    try {
      if (this.#serverPid && !this.#hasEnded) process.kill(this.#serverPid, 'SIGKILL');
    } catch {
      // The server has just ended.
    }
    await pTimeout(this.exited, { milliseconds: EXIT_MS, message: false });
    await super.stop(0);
  }
}
