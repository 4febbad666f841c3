/** Git LFS keeps a pointer in a commit, and the file itself in a store beside the repository. */
import { createHash } from 'node:crypto';
import { createReadStream, existsSync } from 'node:fs';
import { chmod, copyFile, lstat, readFile } from 'node:fs/promises';
import { dirname, join, resolve } from 'node:path';
import { copyEntries } from './copy.js';
import { listSource, TooLargeError } from './listing.js';
import type { UsersGit } from './users-git.js';

const VERSION = 'version https://git-lfs.github.com/spec/v1';
const MAX_POINTER_BYTES = 1024;

const readPointer = (bytes: Buffer) =>
  bytes.length < MAX_POINTER_BYTES
    ? new RegExp(`^${VERSION}\\noid sha256:(\\w{64})\\n`).exec(String(bytes))?.[1]
    : undefined;

/** What git stores for a file with these bytes. */
export function toPointer(bytes: Buffer): Buffer {
  if (bytes.length === 0 || readPointer(bytes)) return bytes;
  return Buffer.from(
    `${VERSION}\noid sha256:${createHash('sha256').update(bytes).digest('hex')}\nsize ${bytes.length}\n`,
  );
}

/** Gives a notice if they are too many. */
export async function copyLfsObjects(source: UsersGit, repository: string, signal: AbortSignal): Promise<string[]> {
  const [objects = ''] = await source.locate('objects');
  const store = resolve(dirname(objects), (await source.askLine(['config', 'lfs.storage'])) || 'lfs', 'objects');
  if (!existsSync(store)) return [];
  try {
    const isObject = (path: string) => /^\w\w(\/\w\w(\/\w{64})?)?$/.test(path);
    await copyEntries(store, join(repository, 'lfs/objects'), await listSource(store, [], signal, isObject), signal);
    return [];
  } catch (error) {
    if (!(error instanceof TooLargeError)) throw error;
    return ['The LFS store is too large to copy, so the run has only the current version of each of its files.'];
  }
}

/** Puts the file in place of its pointer. A command can write to the store, so only the right bytes are taken from it. */
export async function resolvePointer(file: Buffer, repository: string): Promise<void> {
  const stats = await lstat(file);
  const id = stats.isFile() && stats.size < MAX_POINTER_BYTES && readPointer(await readFile(file));
  const object = id && join(repository, 'lfs/objects', id.slice(0, 2), id.slice(2, 4), id);
  if (!object || !(await lstat(object).catch(() => undefined))?.isFile()) return;
  const hash = createHash('sha256');
  for await (const piece of createReadStream(object)) hash.update(piece as Buffer);
  if (hash.digest('hex') !== id) return;
  await copyFile(object, file);
  await chmod(file, stats.mode);
}
