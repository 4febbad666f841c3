/**
 * The tracked files that the last snapshot lacks. They may turn up in a skipped folder, where no scan looks: after a
 * build that follows `rm -r dist`, or by `git mv` or `git add -f`.
 */
import { lstat, readFile, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import pMap from 'p-map';
import { foldersAbove, ignoreMissing, onDisk, type Options, splitPaths } from './programs.js';

interface Snapshots {
  work: string;
  gitDir: string;
  git(args: string[], options?: Options): Promise<Buffer>;
}

/** These are ignored also in a copy that has no rules. */
export const DEPENDENCIES = ['node_modules/', '.venv/', '__pycache__/'];

const listFile = ({ gitDir }: Snapshots) => join(gitDir, 'absent');

/** The list is kept between calls, since making it takes longer than a whole snapshot. */
export const forgetAbsent = (snapshots: Snapshots): Promise<void> => rm(listFile(snapshots), { force: true });

/** Those that are on disk now. */
export async function findReturned(snapshots: Snapshots, base: string): Promise<string[]> {
  const kept = await readFile(listFile(snapshots)).catch(ignoreMissing);
  const absent = kept ? splitPaths(kept) : await listAbsent(snapshots, base);
  if (!kept) await writeFile(listFile(snapshots), absent.map((path) => `${path}\0`).join(''), 'latin1');
  return keepFiles(snapshots.work, absent);
}

async function listAbsent(snapshots: Snapshots, base: string): Promise<string[]> {
  const list = async (...args: string[]) => splitPaths(await snapshots.git(args));
  const deleted = await list('diff-index', '-z', '--cached', '--name-only', '--diff-filter=D', base, '--', 'files');
  const known = new Set(await list('ls-files', '-z'));
  // A careless `git add` takes the dependencies too.
  const isDependency = (path: string) => DEPENDENCIES.some((folder) => path.includes(`/${folder}`));
  const tracked = await listTracked(snapshots.git.bind(snapshots), join(snapshots.gitDir, 'own-index'));
  return [
    ...deleted,
    ...tracked.map((path) => `files/${path}`).filter((path) => !known.has(path) && !isDependency(path)),
  ];
}

/** What the copy's own repository tracks in the snapshot that `git` has read. It may have none, or a broken one. */
export async function listTracked(
  git: Snapshots['git'],
  scratchFile: string,
  options: string[] = [],
): Promise<string[]> {
  try {
    await writeFile(scratchFile, await git(['cat-file', 'blob', ':repository/index']));
    return splitPaths(await git(['ls-files', '-z', ...options], { env: { GIT_INDEX_FILE: scratchFile } }));
  } catch {
    return [];
  }
}

/** The paths that are files or links, and lead through no link. */
export async function keepFiles(root: string, paths: string[]): Promise<string[]> {
  const look = (path: string) => lstat(onDisk(root, path)).catch(() => undefined);
  async function keep(path: string): Promise<string[]> {
    const stats = await look(path);
    if (!stats?.isFile() && !stats?.isSymbolicLink()) return [];
    const folders = await Promise.all(foldersAbove(path).map((folder) => look(folder.slice(0, -1))));
    return folders.every((folder) => folder?.isDirectory()) ? [path] : [];
  }
  return (await pMap(paths, keep, { concurrency: 16 })).flat();
}
