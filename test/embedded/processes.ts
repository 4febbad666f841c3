// What Linux knows of a service's processes.
import { readdirSync, readFileSync, readlinkSync } from 'node:fs';

const LISTEN = '0A';

/** A process or a file descriptor may go while it is being read. */
function orNothing(read) {
  try {
    return read();
  } catch {
    return '';
  }
}

export const parentOf = (pid) =>
  Number(/^PPid:\s+(\d+)/m.exec(orNothing(() => readFileSync(`/proc/${pid}/status`, 'utf8')))?.[1]);

/** A process and all of its descendants. */
export function familyOf(root) {
  const parents = readdirSync('/proc')
    .filter((name) => /^\d+$/.test(name))
    .map((pid) => [Number(pid), parentOf(pid)]);
  const below = (pid) => [pid, ...parents.flatMap(([child, parent]) => (parent === pid ? below(child) : []))];
  return below(root);
}

/** The TCP addresses on which these processes listen, in this process's network namespace. */
export function listeningAddresses(pids) {
  const held = pids.flatMap((pid) =>
    readdirSync(`/proc/${pid}/fd`).map((fd) => orNothing(() => readlinkSync(`/proc/${pid}/fd/${fd}`))),
  );
  const addresses = ['tcp', 'tcp6']
    .flatMap((table) => orNothing(() => readFileSync(`/proc/net/${table}`, 'utf8')).split('\n'))
    .map((row) => row.trim().split(/\s+/))
    .filter((cells) => cells[3] === LISTEN && held.includes(`socket:[${cells[9]}]`))
    .map(([, local]) => local.split(':'))
    .map(([host, port]) => `${Buffer.from(host, 'hex').toReversed().join('.')}:${parseInt(port, 16)}`);
  return [...new Set(addresses)];
}
