// The system knows which user is at the other end of a loopback connection, so a client needs no credential.
import { execFile } from 'node:child_process';
import { readFile } from 'node:fs/promises';
import type { Socket } from 'node:net';
import { endianness } from 'node:os';

export const OTHER_USER =
  "This port answers only the user who runs longhaul's embedded service. To share runs, use a service of your own.";

type Ends = Pick<Socket, 'localAddress' | 'localPort' | 'remoteAddress' | 'remotePort'>;

const ESTABLISHED = '01';
const ROOT = 0;

/** Root counts too, because it can read the home anyway. The connection must be over IPv4. */
export async function isOwnUser({ localAddress, localPort, remoteAddress, remotePort }: Ends): Promise<boolean> {
  const ends = { localAddress, localPort, remoteAddress, remotePort };
  const self = process.geteuid?.() ?? ROOT;
  if (process.platform !== 'linux') return isListedByLsof(ends, self);
  // The kernel may skip a row while other connections come and go, so a miss is tried again.
  for (const table of ['tcp', 'tcp6', 'tcp', 'tcp6', 'tcp', 'tcp6']) {
    const user = findPeerUser(await readFile(`/proc/net/${table}`, 'utf8').catch(() => ''), ends);
    if (user !== undefined) return user === self || user === ROOT;
  }
  return false;
}

/** Finds the owner of the peer's socket in the text of `/proc/net/tcp` or `tcp6`. */
export function findPeerUser(table: string, ends: Ends): number | undefined {
  const peer = spellings(ends.remoteAddress, ends.remotePort);
  const here = spellings(ends.localAddress, ends.localPort);
  for (const row of table.split('\n')) {
    const [, from = '', to = '', state, , , , user, , inode] = row.trim().split(/\s+/);
    // A socket that its process has closed may be listed as root's, whoever made it.
    if (peer.includes(from) && here.includes(to) && state === ESTABLISHED && inode !== '0') return Number(user);
  }
  return undefined;
}

/** Writes an IPv4 address and a port as each of the two tables does. */
function spellings(address = '', port = 0): string[] {
  const hex = (bytes: number[]) => Buffer.from(bytes).toString('hex').toUpperCase();
  const word = (bytes: number[]) => hex(endianness() === 'LE' ? bytes.toReversed() : bytes);
  const plain = `${word(address.split('.').map(Number))}:${hex([port >> 8, port & 255])}`;
  return [plain, '0'.repeat(16) + word([0, 0, 255, 255]) + plain];
}

/** Says whether a process of this user holds the peer's socket. */
function isListedByLsof(ends: Ends, user: number): Promise<boolean> {
  const name = `n${ends.remoteAddress}:${ends.remotePort}->${ends.localAddress}:${ends.localPort}`;
  const args = ['-nP', '-Fn', '-a', '-u', `${user}`, `-iTCP:${ends.remotePort}`];
  const env = { PATH: `/usr/sbin:/usr/bin:${process.env.PATH}` };
  return new Promise((resolve) =>
    execFile('lsof', args, { env }, (_error, listing) => resolve(listing.split('\n').includes(name))),
  );
}
