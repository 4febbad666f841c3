/** The ignored folders that snapshots skip, kept as patterns that git can read. */
import { readFile, writeFile } from 'node:fs/promises';

/** A line break can only be matched by `?`. */
export const toPattern = (folder: string): string => `/${folder.replace(/[\\*?[]/g, '\\$&').replace(/[\r\n]/g, '?')}/`;

/** Writes or appends. */
export function writeSkipList(file: string, folders: string[], flag: 'w' | 'a'): Promise<void> {
  return writeFile(file, folders.map((folder) => `${toPattern(folder)}\n`).join(''), { encoding: 'latin1', flag });
}

export async function readSkipList(file: string): Promise<string[]> {
  const patterns = (await readFile(file, 'latin1')).split('\n').filter(Boolean);
  return patterns.map((pattern) => pattern.slice(1, -1).replace(/\\(.)|\?/g, (_, escaped?: string) => escaped ?? '\n'));
}
