import { randomUUID } from 'node:crypto';
import { open, rename, rm, writeFile } from 'node:fs/promises';
import { dirname } from 'node:path';

/** Writes a private file that is whole, and survives a power cut, once this resolves. */
export async function writeDurably(path: string, data: string | Buffer): Promise<void> {
  // Not write-file-atomic, which takes a short write on a full disk for a whole one.
  const draft = `${path}.${randomUUID()}.tmp`;
  try {
    await writeFile(draft, data, { flag: 'wx', flush: true, mode: 0o600 });
    await rename(draft, path);
  } finally {
    await rm(draft, { force: true });
  }
  await syncDirectory(dirname(path));
}

/** A file's creation or removal is on disk only once its directory is. */
export async function syncDirectory(path: string): Promise<void> {
  const directory = await open(path, 'r');
  await directory.sync().finally(() => directory.close());
}
