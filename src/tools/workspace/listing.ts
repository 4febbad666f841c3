/** Lists a folder, and tells what of it a workspace may have. */
import { constants, type Stats } from 'node:fs';
import { access, lstat, readdir, readFile } from 'node:fs/promises';
import pLimit from 'p-limit';
import { holdsPrivateKey, isPrivatePath } from '../support/private-files.js';
import { foldersAbove, ignoreMissing, onDisk } from './programs.js';

const MAX = { files: 500_000, bytes: 20e9 };
/** A package's own keys are test data or public, and it may not load without them. */
const IN_A_PACKAGE = /(^|\/)(node_modules|site-packages)\//;
/** Yarn finds its dependencies through this file, so it is withheld only if it holds a login. */
const YARN_SETTINGS = '.yarnrc.yml';
const YARN_LOGIN = /npmAuth(Token|Ident)["']?\s*:(?!\s*["']?\$\{\w+(:?-)?\})|:\/\/[^/\s]*@/;
const MAY_HOLD_A_KEY = /(\.(pem|json|asc)|(^|\/)[^./]*key[^./]*)$/i;
const MAX_KEY_BYTES = 20_000;

const limit = pLimit(16);

export class TooLargeError extends Error {}

export interface Entry {
  path: string;
  /** What is withheld is neither copied nor entered. */
  kind: 'file' | 'link' | 'folder' | 'withheld';
  size: number;
  mtimeMs: number;
}

/** Lists the user's folder, and withholds its credentials and the `hidden` paths. */
export function listSource(
  source: string,
  hidden: string[],
  signal?: AbortSignal,
  isWanted?: (path: string) => boolean,
): Promise<Entry[]> {
  let [files, bytes] = [0, 0];
  return listEntries(source, async (path, stats) => {
    signal?.throwIfAborted();
    if (isWanted && !isWanted(path)) return true;
    if (hidden.includes(onDisk(source, path).toString()) || (await isSecret(source, path, stats))) return true;
    // A submodule's `.git` is a file that points at a folder which the copy lacks.
    if (path.endsWith('/.git') && !stats.isDirectory()) return true;
    if (++files <= MAX.files && (bytes += stats.size) <= MAX.bytes) return false;
    throw new TooLargeError(
      `${source} has over ${MAX.files} files or ${MAX.bytes / 1e9} GB. Give workspace() a smaller folder.`,
    );
  });
}

/** Each folder comes before what is in it. The top `.git` is not listed. */
export async function listEntries(
  root: string,
  isWithheld?: (path: string, stats: Stats) => Promise<boolean>,
): Promise<Entry[]> {
  const entries: Entry[] = [];
  async function list(folder: string): Promise<string[]> {
    const folders = [];
    // What is inside may vanish meanwhile.
    const names = await readdir(onDisk(root, folder), 'latin1').catch(folder ? ignoreMissing : undefined);
    for (const name of names ?? []) {
      const path = folder + name;
      const stats = await lstat(onDisk(root, path)).catch(ignoreMissing);
      if (!stats || path === '.git') continue;
      const isOpen = (await isReadable(onDisk(root, path), stats)) && !(await isWithheld?.(path, stats));
      const kind = isOpen ? kindOf(stats) : 'withheld';
      entries.push({ path, kind, size: stats.size, mtimeMs: stats.mtimeMs });
      if (kind === 'folder') folders.push(`${path}/`);
    }
    return folders;
  }
  for (let folders = ['']; folders.length > 0;) folders = (await limit.map(folders, list)).flat();
  return entries;
}

function kindOf(stats: Stats): Entry['kind'] {
  if (stats.isDirectory()) return 'folder';
  if (stats.isSymbolicLink()) return 'link';
  return stats.isFile() ? 'file' : 'withheld';
}

/** Tells the paths that the copy lacks although the folder has them. */
export function findWithheld(entries: Entry[]): (path: string) => boolean {
  const kinds = new Map(entries.map(({ path, kind }) => [path, kind]));
  return (path) =>
    [path, ...foldersAbove(path).map((folder) => folder.slice(0, -1))].some((each) => kinds.get(each) === 'withheld');
}

/** For a file whose content is not at hand. */
export const mayBeSecret = (path: string): boolean => isPrivatePath(path) || /\.(pem|asc)$/i.test(path);

async function isSecret(source: string, path: string, stats: Stats): Promise<boolean> {
  const read = async () => (stats.isFile() ? readFile(onDisk(source, path), 'utf8') : '');
  if (IN_A_PACKAGE.test(path)) return false;
  if (path === YARN_SETTINGS) return YARN_LOGIN.test(await read());
  if (isPrivatePath(path)) return true;
  return stats.size < MAX_KEY_BYTES && MAY_HOLD_A_KEY.test(path) && holdsPrivateKey(await read());
}

/** A project may hold another user's files, such as a container's volume. */
async function isReadable(path: Buffer, stats: Stats): Promise<boolean> {
  const mode = constants.R_OK | (stats.isDirectory() ? constants.X_OK : 0);
  if (stats.isSymbolicLink() || (stats.mode & (mode * 0o111)) === mode * 0o111) return true;
  return access(path, mode).then(
    () => true,
    () => false,
  );
}
