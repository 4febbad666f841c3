import { randomUUID } from 'node:crypto';
import type { Stats } from 'node:fs';
import { chmod, chown, open, rename, rm, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';

/** Writes a file wholly or not at all, with the mode and the owner in `like`. */
export async function writeAtomically(
  path: string,
  data: string | Uint8Array,
  like?: { mode: number } | Stats,
  draftEnding = '.tmp',
): Promise<void> {
  // The package write-file-atomic would take a short write on a full disk for a whole one.
  const draft = join(dirname(path), `.${randomUUID()}${draftEnding}`);
  try {
    await writeFile(draft, data, { flag: 'wx', flush: true, mode: like?.mode });
    if (like && 'uid' in like) {
      // Only the superuser may give a file to another user, so a refusal is ignored.
      await chown(draft, like.uid, like.gid).catch(() => undefined);
      await chmod(draft, like.mode);
    }
    await rename(draft, path);
  } catch (error) {
    await rm(draft, { force: true });
    throw error;
  }
}

/** Writes a private file that is whole, and survives a power cut, once this resolves. */
export async function writeDurably(path: string, data: string | Uint8Array, draftEnding?: string): Promise<void> {
  await writeAtomically(path, data, { mode: 0o600 }, draftEnding);
  await syncDirectory(dirname(path));
}

/** A file's creation or removal is on disk only once its directory is. */
export async function syncDirectory(path: string): Promise<void> {
  const directory = await open(path, 'r');
  await directory.sync().finally(() => directory.close());
}
