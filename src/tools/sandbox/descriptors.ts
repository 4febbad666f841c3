import { openSync, readFileSync } from 'node:fs';
import { ifReadable, listFolder } from './paths.js';

const CLOSE_ON_EXEC = 0o2000000;
let covers: Map<number, number> | undefined;

/** Whatever started the worker may have left descriptors open, and Node passes them on. This puts /dev/null there. */
export function coverInherited<T>(stdio: readonly T[]): (T | number | 'ignore')[] {
  const found = (covers ??= findInherited());
  const length = Math.max(stdio.length, ...[...found.keys()].map((descriptor) => descriptor + 1));
  return Array.from({ length }, (_, descriptor) => stdio[descriptor] ?? found.get(descriptor) ?? 'ignore');
}

function findInherited(): Map<number, number> {
  const inherited = listFolder('/proc/self/fdinfo').filter(({ name }) => {
    const flags = ifReadable(() => /^flags:\s*(\d+)/m.exec(readFileSync(`/proc/self/fdinfo/${name}`, 'utf8'))?.[1]);
    return flags && !(parseInt(flags, 8) & CLOSE_ON_EXEC);
  });
  const nothing = openSync('/dev/null', 'r');
  return new Map(inherited.map(({ name }) => [Number(name), nothing]));
}
