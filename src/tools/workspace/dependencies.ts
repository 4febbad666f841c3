import { existsSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { isWithin, listFolder, realPath } from '../sandbox/paths.js';

const MODULES = /^.*?\/node_modules(?=\/|$)/;

/**
 * The installed packages that a folder uses but does not hold: those above it, and those that its links lead to. This
 * looks at the user's own folder, so no link that a command makes opens anything.
 */
export function findOuterDependencies(source: string): string[] {
  const own = join(source, 'node_modules');
  const linked = listFolder(own).flatMap((entry) => (entry.isSymbolicLink() ? join(own, entry.name) : []));
  const above = [];
  for (let folder = source; folder !== '/'; folder = dirname(folder)) above.push(join(dirname(folder), 'node_modules'));
  const modules = [own, ...linked, ...above].flatMap((path) => MODULES.exec(realPath(path) ?? '') ?? []);
  const environments = ['.venv', 'venv'].flatMap((name) =>
    existsSync(join(source, name, 'pyvenv.cfg')) ? (realPath(join(source, name)) ?? []) : [],
  );
  return [...new Set([...modules, ...environments])].filter((path) => !isWithin(path, source));
}
