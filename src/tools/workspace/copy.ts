import { constants } from 'node:fs';
import { copyFile, mkdir, readlink, symlink, utimes } from 'node:fs/promises';
import pLimit from 'p-limit';
import type { Entry } from './listing.js';
import { onDisk } from './programs.js';

const limit = pLimit(16);

/** Links are copied as links, and times are kept, so that builds stay up to date. */
export async function copyEntries(
  source: string,
  target: string,
  entries: Entry[],
  signal: AbortSignal,
): Promise<void> {
  await mkdir(target, { recursive: true });
  for (const { path } of entries.filter(({ kind }) => kind === 'folder')) await mkdir(onDisk(target, path));
  await limit.map(entries, async ({ path, kind, mtimeMs }) => {
    signal.throwIfAborted();
    const [from, to] = [onDisk(source, path), onDisk(target, path)];
    if (kind === 'link') return symlink(await readlink(from, 'buffer'), to);
    if (kind !== 'file') return;
    await copyFile(from, to, constants.COPYFILE_FICLONE);
    await utimes(to, mtimeMs / 1000, mtimeMs / 1000);
  });
}
