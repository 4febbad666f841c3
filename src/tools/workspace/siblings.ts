/** A package of a monorepo reads copies of its siblings, which lack their secrets and do not change overnight. */
import { mkdir } from 'node:fs/promises';
import { join, relative } from 'node:path';
import type { Dependencies } from '../sandbox/options.js';
import { isWithin } from '../sandbox/paths.js';
import { copyEntries } from './copy.js';
import { listSource } from './listing.js';
import { toText } from './programs.js';

const FOLDER = 'siblings';
/** What package managers, compilers and linters look for at the root. */
const SETTINGS =
  /^(\.yarn|[^/]*\.(json[c5]?|ya?ml|toml|lock|work|sum|[cm]?[jt]s)|\.[^/]*(rc|-version|-versions|config|ignore))$/;

export interface Siblings {
  root: string;
  /** From the root: the other packages, and the root's own settings. */
  paths: string[];
}

export async function copySiblings(
  source: string,
  { top, hidden, gitDir }: { top?: string; hidden: string[]; gitDir: string },
  signal: AbortSignal,
): Promise<Siblings | undefined> {
  const monorepo = top === source ? undefined : await (await import('./monorepo.js')).findMonorepo(source, top);
  if (!monorepo) return undefined;
  const { root } = monorepo;
  const members = monorepo.members
    .filter((folder) => !isWithin(folder, source))
    .map((folder) => relative(root, folder));
  const isSetting = (path: string) => SETTINGS.test(path.split('/')[0] ?? '');
  const isWanted = (path: string) =>
    isSetting(path) || members.some((member) => isWithin(path, member) || isWithin(member, path));
  const entries = await listSource(root, [...hidden, source], signal, (path) => isWanted(toText(path)));
  await copyEntries(root, join(gitDir, FOLDER), entries, signal);
  // A sibling may hold the folder itself, whose copy is mounted there.
  await mkdir(join(gitDir, FOLDER, relative(root, source)), { recursive: true });
  const settings = entries.filter(({ path, kind }) => SETTINGS.test(path) && (kind === 'file' || kind === 'folder'));
  return { root, paths: [...settings.map(({ path }) => toText(path)), ...members] };
}

export const listCopies = ({ root, paths }: Siblings, gitDir: string): Required<Dependencies>['copies'] =>
  paths.map((path) => ({ from: join(gitDir, FOLDER, path), to: join(root, path) }));
