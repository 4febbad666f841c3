/** Names what a patch leaves out, briefly enough to be read. */
import { basename } from 'node:path';
import type { LeftOut } from '../../../agent/workspace.js';
import type { Entry } from '../listing.js';
import { foldersAbove, toText } from '../programs.js';
import type { Reasons } from './select.js';
import type { Tree } from './trees.js';

/** An ignored folder with more changed files than this is named as a whole. */
const FEW = 3;

type Listing = Map<string, Entry>;

/** No snapshot has the ignored folders, so their changes are found by comparing the `copy` on disk with the original. */
export async function listLeftOut(
  reasons: Reasons,
  entries: { original: Entry[]; copy: Entry[] },
  trees: Tree[],
): Promise<LeftOut[]> {
  const [original, copy] = [toListing(entries.original), toListing(entries.copy)];
  const differing = [...new Set([...original.keys(), ...copy.keys()])].filter(
    (path) => !isSame(original.get(path), copy.get(path)),
  );
  const unrecorded = differing.filter((path) => !trees.some(({ paths }) => paths.has(path)));
  const findFolder = await ignoredFolderFinder([...reasons.keys(), ...unrecorded], trees);

  // The patch deletes a file that was moved into an ignored folder, so that one must not get lost among others.
  const toLook = ({ path, size }: Entry) => `${basename(path)}/${size}`;
  const gone = entries.original.filter(({ path }) => trees[0]?.paths.has(path) && !copy.has(path));
  const looks = new Set(gone.map(toLook));
  const moved = new Set(entries.copy.filter((entry) => looks.has(toLook(entry))).map(({ path }) => path));

  const groups = new Map<string, string[]>();
  for (const path of [...reasons.keys(), ...unrecorded.filter(findFolder)].sort()) {
    const key = (!moved.has(path) && findFolder(path)) || path;
    if (!groups.get(key)?.push(path)) groups.set(key, [path]);
  }
  const named = [...groups].flatMap(([folder, paths]): LeftOut[] =>
    paths.length > FEW
      ? [{ path: folder, reason: 'ignored', files: paths.length }]
      : paths.map((path) => ({ path, reason: reasons.get(path) ?? 'ignored', files: 1 })),
  );
  // The user's own files come first, and new ones such as logs last.
  const rank = ({ path, files }: LeftOut) => (original.has(path) || moved.has(path) ? 0 : files > 1 ? 1 : 2);
  return named.sort((a, b) => rank(a) - rank(b)).map((each) => ({ ...each, path: toText(each.path) }));
}

const toListing = (entries: Entry[]): Listing =>
  new Map(entries.filter(({ kind }) => kind !== 'folder').map((entry) => [entry.path, entry]));

/** A copy keeps a file's time to within a millisecond, and a link's not at all. */
function isSame(before?: Entry, after?: Entry): boolean {
  if (!before || !after) return before?.kind === 'withheld';
  const isAsOld = before.kind === 'link' || Math.abs(before.mtimeMs - after.mtimeMs) < 1;
  return before.kind === after.kind && before.size === after.size && isAsOld;
}

/** Makes a function that gives the outermost ignored folder around one of these paths. */
async function ignoredFolderFinder(paths: string[], trees: Tree[]): Promise<(path: string) => string | undefined> {
  const folders = [...new Set(paths.flatMap(foldersAbove))];
  const ignored = await Promise.all(trees.map((tree) => tree.findIgnored(folders)));
  return (path) => foldersAbove(path).find((folder) => ignored.some((set) => set.has(folder)));
}
