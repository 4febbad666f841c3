/** Git would take a folder that holds a repository for a submodule, and read its settings. So we look inside ourselves. */
import { lstat, readdir } from 'node:fs/promises';
import { posix } from 'node:path';
import pLimit from 'p-limit';
import { ignoreMissing, onDisk } from './programs.js';

export interface Changes {
  /** Files and links. */
  written: string[];
  removed: string[];
  /** Folders: those with nothing in them to keep, and those that were not entered. */
  empty: string[];
  skipped: string[];
}

const limit = pLimit(16);

/** Sorts the paths that git suspects, and lists what is in the folders among them. */
export async function findChanges(
  root: string,
  { tracked, untracked }: { tracked: string[]; untracked: string[] },
  findSkipped: (folders: string[]) => Promise<Set<string>>,
): Promise<Changes> {
  const changes: Changes = { written: [], removed: [], empty: [], skipped: [] };
  const [paths, wasFile] = [new Set([...tracked, ...untracked]), new Set(tracked)];
  const isBelowAnother = (path: string): boolean =>
    path.includes('/') && (paths.has(posix.dirname(path)) || isBelowAnother(posix.dirname(path)));
  let folders: string[] = [];
  const parents = new Set<string>();
  await limit.map(paths, async (path) => {
    // If its folder has become a link, the path now leads somewhere else.
    const isMoved = isBelowAnother(path);
    const stats = isMoved ? undefined : await lstat(onDisk(root, path)).catch(ignoreMissing);
    if (stats?.isFile() || stats?.isSymbolicLink()) changes.written.push(path);
    else if (wasFile.has(path)) changes.removed.push(path);
    if (stats?.isDirectory()) folders.push(path);
    if (!stats && !isMoved) parents.add(posix.dirname(path));
  });
  await limit.map(parents, async (folder) => {
    if ((await readdir(onDisk(root, folder)).catch(ignoreMissing))?.length === 0) changes.empty.push(folder);
  });

  while (folders.length > 0) {
    const skipped = await findSkipped(folders);
    changes.skipped.push(...folders.filter((folder) => skipped.has(folder)));
    const entered = folders.filter((folder) => !skipped.has(folder));
    folders = (await limit.map(entered, (folder) => listFolder(root, folder, changes))).flat();
  }
  return changes;
}

/** Gives its folders, and adds the rest to the changes. */
async function listFolder(root: string, folder: string, changes: Changes): Promise<string[]> {
  const entries = await readdir(onDisk(root, folder), { withFileTypes: true, encoding: 'latin1' });
  const kept = entries.filter(({ name }) => name.toLowerCase() !== '.git');
  const files = kept.filter((entry) => entry.isFile() || entry.isSymbolicLink());
  const folders = kept.filter((entry) => entry.isDirectory());
  for (const { name } of files) changes.written.push(`${folder}/${name}`);
  if (files.length + folders.length === 0) changes.empty.push(folder);
  return folders.map(({ name }) => `${folder}/${name}`);
}
