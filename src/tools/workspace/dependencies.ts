/** What a folder uses but does not hold. This looks at the user's own folder, so no link that a command makes opens anything. */
import { dirname, join } from 'node:path';
import type { Dependencies } from '../sandbox/options.js';
import { isWithin, listFolder, realPath } from '../sandbox/paths.js';
import { findPython } from './python.js';
import { listCopies, type Siblings } from './siblings.js';

const MODULES = /^.*?\/node_modules(?=\/|$)/;

export function findDependencies(
  source: string,
  { siblings, gitDir, isOnline }: { siblings?: Siblings; gitDir: string; isOnline: boolean },
): Required<Dependencies> {
  const python = findPython(source, siblings?.root);
  const paths = [...new Set([...findModules(source), ...python.paths])].filter((path) => !isWithin(path, source));
  const env = { ...python.env };
  // uv would build the copy's own package again, which takes the network and an environment that it can write to.
  if (python.programs.length > 0 && (!isOnline || python.paths.some((path) => paths.includes(path))))
    env.UV_NO_SYNC = '1';
  // Cargo builds beside the workspace's manifest, where a command cannot write.
  if (siblings?.paths.includes('Cargo.toml')) env.CARGO_TARGET_DIR = '/tmp/target';
  return { paths, programs: python.programs, copies: siblings ? listCopies(siblings, gitDir) : [], env };
}

/** The installed packages above the folder, and those that its links lead to. */
function findModules(source: string): string[] {
  const own = join(source, 'node_modules');
  const linked = listFolder(own).flatMap((entry) => (entry.isSymbolicLink() ? join(own, entry.name) : []));
  const above = [];
  for (let folder = source; folder !== '/'; folder = dirname(folder)) above.push(join(dirname(folder), 'node_modules'));
  return [own, ...linked, ...above].flatMap((path) => MODULES.exec(realPath(path) ?? '') ?? []);
}
