import type { OpenFiles } from '../../agent/workspace.js';
import { splitPaths } from './programs.js';
import { Snapshots } from './snapshots.js';
import { findFolder } from './store.js';

/** All changes since the copy was made, for `git apply`. New files that the copy's `.gitignore` names are left out. */
export async function makePatch(files: Omit<OpenFiles, 'hidden'>): Promise<Buffer> {
  const { base, snapshot, prefix } = files;
  const snapshots = new Snapshots(findFolder(files));
  const diff = (options: string[], paths: string[] = []) =>
    snapshots.git(['diff-tree', '-r', ...options, base, snapshot, '--', 'files', ...paths]);
  const ignored = await snapshots.findIgnored(splitPaths(await diff(['-z', '--name-only', '--diff-filter=A'])));
  return diff(
    ['--patch', '--binary', '--relative=files/', `--src-prefix=a/${prefix}`, `--dst-prefix=b/${prefix}`],
    [...ignored].map((path) => `:(exclude,literal)${Buffer.from(path, 'latin1').toString()}`),
  );
}
