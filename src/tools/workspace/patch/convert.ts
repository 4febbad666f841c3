/** Snapshots keep every byte, while `git apply` reads and writes a file through the conversions in `.gitattributes`. */
import pMap from 'p-map';
import { splitPaths } from '../programs.js';
import type { Change, Tree } from './trees.js';

/** The changes as `git apply` must be given them, without those of files that git cannot convert. */
export async function convertChanges(changes: Change[], base: Tree, inLfs: Set<string>): Promise<Change[]> {
  const paths = changes.map(({ path }) => path);
  const recoded = await base.findWith(['ident', 'working-tree-encoding'], paths);
  // Git keeps the line ends that a patch shows, but a binary patch shows none.
  const withLineEnds = await base.findWith(['text', 'eol'], paths);
  const suspects = changes.filter(({ path, before }) => before && withLineEnds.has(path));
  const counts = splitPaths(await base.diff(suspects, ['--numstat', '-z']));
  const binary = new Set(counts.flatMap((line) => /(?<=^-\t-\t)[^]*/.exec(line) ?? []));

  async function convert({ path, before, after }: Change): Promise<Change> {
    // Git compares the patch with the file's pointer, and writes bytes that are no pointer as they are.
    if (before && inLfs.has(path)) return { path, before: await base.toPointer(before), after };
    return {
      path,
      before: before && (recoded.has(path) || binary.has(path)) ? await base.convert(path, before) : before,
      after: after && recoded.has(path) ? await base.convert(path, after) : after,
    };
  }
  return (await pMap(changes, (change) => convert(change).catch(() => []), { concurrency: 8 })).flat();
}
