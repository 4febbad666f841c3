/** Pauses and wakes all the processes of a sandbox, which are the descendants of its first. */
import { readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { ifReadable, listFolder } from './paths.js';

/** A command can keep waking itself, which harms only its own snapshot. */
const MAX_ROUNDS = 200;

function listDescendants(first: number): { pid: number; state: string }[] {
  const all = listFolder('/proc').flatMap(({ name }) => {
    const stat = Number(name) && ifReadable(() => readFileSync(`/proc/${name}/stat`, 'latin1'));
    // The program's name comes before these fields, and may hold any character.
    const [state = '', parent] = stat ? stat.slice(stat.lastIndexOf(')') + 2).split(' ') : [];
    return stat ? { pid: Number(name), parent: Number(parent), state } : [];
  });
  const found = all.filter(({ pid }) => pid === first);
  for (const { pid } of found) found.push(...all.filter(({ parent }) => parent === pid));
  return found;
}

/** A process may start another just before it stops, so this looks until none is awake. */
export async function pause(first: number): Promise<void> {
  for (let round = 0; round < MAX_ROUNDS; round++) {
    const awake = listDescendants(first).filter(({ state }) => !'TtZX'.includes(state));
    for (const { pid } of awake) ifReadable(() => process.kill(pid, 'SIGSTOP'));
    if (awake.length === 0) return;
    await sleep(2);
  }
}

export function wake(first: number): void {
  for (const { pid } of listDescendants(first)) ifReadable(() => process.kill(pid, 'SIGCONT'));
}

/** How many TCP sockets listen in that process's network namespace. */
export function countListeners(pid: number): number {
  const tables = ['tcp', 'tcp6'].map((name) => ifReadable(() => readFileSync(`/proc/${pid}/net/${name}`, 'latin1')));
  return tables.join('').match(/:0000 0A /g)?.length ?? 0;
}
