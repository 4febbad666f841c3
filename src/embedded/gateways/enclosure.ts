// The supervisor holds the addresses that the server has in its namespace, so clients need not know of the namespace.
import { once } from 'node:events';
import { createServer, type Socket } from 'node:net';
import type { ListenAddress } from '../../settings/settings.js';
import { Door } from '../server/door.js';
import type { Launcher } from '../server/server.js';
import { isOwnUser } from './peer.js';

/** Listens at the addresses for this user alone, and returns what starts a server behind them. */
export async function openEnclosure(namespaceCommand: string[], addresses: ListenAddress[]): Promise<Launcher> {
  let door: Door | undefined;

  async function check(socket: Socket, address: ListenAddress): Promise<void> {
    socket.on('error', () => {});
    if ((await isOwnUser(socket)) && door) door.admit(socket, address);
    else socket.destroy();
  }

  for (const address of addresses) {
    const listener = createServer({ pauseOnConnect: true, noDelay: true }, (socket) => void check(socket, address));
    await once(listener.listen(address), 'listening');
  }
  return (command, env, onLine) => (door = new Door(namespaceCommand, command, env, onLine));
}
