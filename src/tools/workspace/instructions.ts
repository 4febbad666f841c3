/** A repository's `AGENTS.md` files. They are read once, so that no command can change what the model is told. */
import { posix } from 'node:path';
import { head } from '../../common/text.js';
import type { Pin } from '../../log/pin.js';
import { sanitise } from '../../settings/sanitise.js';
import { Root } from '../support/root.js';
import { readWholeText } from '../support/whole-text.js';
import { splitPaths, toText } from './programs.js';
import type { Snapshots } from './snapshots.js';

/** A folder's first of these counts. */
const NAMES = ['AGENTS.md', 'CLAUDE.md'];
const MAX_CHARS = 32_000;

export interface Instructions {
  /** From the top of the copy. */
  path: string;
  text: string;
}

/** Only the first snapshot is searched, so those of installed packages stay out. */
export async function readInstructions(snapshots: Snapshots): Promise<Instructions[]> {
  const listed = await snapshots.git(['ls-files', '-z', ...NAMES.map((name) => `:(glob)files/**/${name}`)]);
  const root = await Root.open(snapshots.files);
  const byFolder = new Map<string, Instructions>();
  for (const path of splitPaths(listed).map((each) => toText(each).slice('files/'.length))) {
    const file = await root
      .locate(path)
      .then((real) => readWholeText(real, path))
      .catch(() => undefined);
    const whole = sanitise(file?.text ?? '')
      .replaceAll('\r\n', '\n')
      .trim();
    const text = whole.length > MAX_CHARS ? `${head(whole, MAX_CHARS)}\n[Read the rest in the file.]` : whole;
    if (text && !byFolder.has(posix.dirname(path))) byFolder.set(posix.dirname(path), { path, text });
  }
  return [...byFolder.values()].sort((a, b) => a.path.length - b.path.length);
}

/** The top folder's, and those of each folder that holds one of the `used` paths. */
export function findInstructions(instructions: Instructions[] = [], used: string[] = []): Pin[] {
  return instructions.flatMap(({ path, text }) => {
    const folder = posix.dirname(path);
    if (folder !== '.' && !used.some((each) => `${each}/`.startsWith(`${folder}/`))) return [];
    const scope = folder === '.' ? 'the working folder' : `the files in ${folder}/`;
    return {
      name: path,
      text: `These are the instructions for ${scope}, from ${path}:\n\n<instructions>\n${text}\n</instructions>`,
    };
  });
}
