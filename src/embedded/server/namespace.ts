// In a network namespace of its own, the server has no port that another user of the machine can reach.
import { execFile } from 'node:child_process';
import { promisify } from 'node:util';

const BWRAP = ['bwrap', '--unshare-net', '--dev-bind', '/', '/'];
const WAYS = [
  BWRAP,
  // bwrap adds a user namespace by itself for all but root, who needs one only in a container.
  [...BWRAP, '--unshare-user'],
  ['unshare', '-rn', '/bin/sh', '-c', 'PATH="$PATH:/usr/sbin:/sbin" ip link set lo up && exec "$@"', 'sh'],
];

/** Finds the words that run a command in a new network namespace, if the machine allows one. */
export async function findNamespaceCommand(home: string, binary: string): Promise<string[] | undefined> {
  if (process.platform !== 'linux') return undefined;
  // In a user namespace, root loses its right to other users' files.
  const trial = ['/bin/sh', '-c', 'test -w "$1" && test -x "$2"', 'sh', home, binary];
  for (const way of WAYS) {
    const [program = '', ...args] = [...way, ...trial];
    if (await promisify(execFile)(program, args).catch(() => false)) return way;
  }
  return undefined;
}
