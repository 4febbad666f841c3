/** What was found in and around the user's folder when it was copied, and every later call needs. */
import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { Instructions } from './instructions.js';
import { ignoreMissing } from './programs.js';
import type { Siblings } from './siblings.js';

const FILE = 'surroundings.json';

export interface Surroundings {
  instructions?: Instructions[];
  siblings?: Siblings;
  /** What the copy lacks of the original's state. */
  notices?: string[];
}

export const saveSurroundings = (gitDir: string, surroundings: Surroundings): Promise<void> =>
  writeFile(join(gitDir, FILE), JSON.stringify(surroundings));

/** A workspace of 0.2.0 has none. */
export async function readSurroundings(gitDir: string): Promise<Surroundings> {
  return JSON.parse((await readFile(join(gitDir, FILE), 'utf8').catch(ignoreMissing)) ?? '{}') as Surroundings;
}
