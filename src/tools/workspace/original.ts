/** What the user's folder held when it was copied. No snapshot has its secrets or its ignored folders. */
import { readFile, stat, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { type Entry, listSource } from './listing.js';
import { ignoreMissing } from './programs.js';
import { readRepository, type Repository } from './repository.js';
import type { WorkInProgress } from './work-in-progress.js';

const FILE = 'original.json';

export interface Original extends Pick<Repository, 'tracked' | 'ignored'> {
  entries: Entry[];
  /** Absent outside a repository, and in a workspace of 0.2.0. */
  work?: WorkInProgress;
}

export const saveOriginal = (gitDir: string, original: Original): Promise<void> =>
  writeFile(join(gitDir, FILE), JSON.stringify(original));

/** A workspace of 0.2.0 has no such record, so the folder is read as it is now, without the files that came later. */
export async function loadOriginal(gitDir: string, source: string, directory: string): Promise<Original> {
  const saved = await readFile(join(gitDir, FILE), 'utf8').catch(ignoreMissing);
  if (saved) return JSON.parse(saved) as Original;
  const { mtimeMs: copiedAt } = await stat(join(gitDir, 'HEAD'));
  const { tracked, ignored } = await readRepository(source);
  const entries = await listSource(source, [directory]).catch(() => []);
  return { tracked, ignored, entries: entries.filter(({ kind, mtimeMs }) => kind !== 'file' || mtimeMs <= copiedAt) };
}
