/** Copies a user's folder, without its credentials. */
import { constants, type Stats } from 'node:fs';
import { access, copyFile, lstat, mkdir, readdir, readFile, readlink, symlink, utimes } from 'node:fs/promises';
import pLimit from 'p-limit';
import { holdsPrivateKey, isPrivatePath } from '../support/private-files.js';
import { onDisk } from './programs.js';

const MAX = { files: 500_000, bytes: 20e9 };
/** A package's own keys are test data or public, and it may not load without them. */
const IN_A_PACKAGE = /(^|\/)(node_modules|site-packages)\//;
/** Yarn finds its dependencies through this file, so it is left out only if it holds a login. */
const YARN_SETTINGS = /^\.yarnrc\.yml$/;
const YARN_LOGIN = /npmAuth(Token|Ident)["']?\s*:(?!\s*["']?\$\{\w+(:?-)?\})|:\/\/[^/\s]*@/;
const MAY_HOLD_A_KEY = /(\.(pem|json|asc)|(^|\/)[^./]*key[^./]*)$/i;
const MAX_KEY_BYTES = 20_000;

const limit = pLimit(16);

interface Entry {
  path: string;
  stats: Stats;
}

const isLeftOut = (path: string) =>
  isPrivatePath(path) && ![IN_A_PACKAGE, YARN_SETTINGS].some((kept) => kept.test(path));

/** The top `.git` is not copied. Links are copied as links, and times are kept, so that builds stay up to date. */
export async function copyFolder(source: string, target: string, hidden: string[], signal: AbortSignal): Promise<void> {
  const entries = await listEntries(source, hidden, signal);
  await mkdir(target, { recursive: true });
  for (const { path } of entries.filter(({ stats }) => stats.isDirectory())) await mkdir(onDisk(target, path));
  await limit.map(entries, async ({ path, stats }) => {
    signal.throwIfAborted();
    const [from, to] = [onDisk(source, path), onDisk(target, path)];
    if (stats.isSymbolicLink()) return symlink(await readlink(from, 'buffer'), to);
    if (!stats.isFile()) return;
    const mayHoldKey = stats.size < MAX_KEY_BYTES && MAY_HOLD_A_KEY.test(path) && !IN_A_PACKAGE.test(path);
    if (mayHoldKey && holdsPrivateKey(await readFile(from, 'utf8'))) return;
    if (YARN_SETTINGS.test(path) && YARN_LOGIN.test(await readFile(from, 'utf8'))) return;
    await copyFile(from, to, constants.COPYFILE_FICLONE);
    await utimes(to, stats.atimeMs / 1000, stats.mtimeMs / 1000);
  });
}

/** A project may hold another user's files, such as a container's volume. */
async function isReadable(path: Buffer, stats: Stats): Promise<boolean> {
  const mode = constants.R_OK | (stats.isDirectory() ? constants.X_OK : 0);
  if ((stats.mode & (mode * 0o111)) === mode * 0o111) return true;
  return access(path, mode).then(
    () => true,
    () => false,
  );
}

/** Each folder comes before what is in it. */
async function listEntries(source: string, hidden: string[], signal: AbortSignal): Promise<Entry[]> {
  const entries: Entry[] = [];
  let bytes = 0;
  async function list(folder: string): Promise<string[]> {
    signal.throwIfAborted();
    const folders = [];
    for (const name of await readdir(onDisk(source, folder), 'latin1')) {
      const path = folder + name;
      if (path === '.git' || isLeftOut(path) || hidden.includes(onDisk(source, path).toString())) continue;
      const stats = await lstat(onDisk(source, path));
      if (!stats.isSymbolicLink() && !(await isReadable(onDisk(source, path), stats))) continue;
      // A submodule's `.git` is a file that points at a folder which the copy lacks.
      if (name === '.git' && !stats.isDirectory()) continue;
      if (entries.push({ path, stats }) > MAX.files || (bytes += stats.size) > MAX.bytes) {
        throw new Error(
          `${source} has over ${MAX.files} files or ${MAX.bytes / 1e9} GB. Give workspace() a smaller folder.`,
        );
      }
      if (stats.isDirectory()) folders.push(`${path}/`);
    }
    return folders;
  }
  for (let folders = ['']; folders.length > 0;) folders = (await limit.map(folders, list)).flat();
  return entries;
}
