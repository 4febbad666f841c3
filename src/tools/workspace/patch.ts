/** A patch follows from two snapshots alone. The files on disk may be those of another step, or of a command cut off. */
import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { OpenFiles } from '../../agent/workspace.js';
import { run, splitPaths } from './programs.js';
import { Snapshots } from './snapshots.js';
import { findFolder } from './store.js';

/** All changes since the copy was made, for `git apply`. New files that the copy's git would ignore are left out. */
export async function makePatch(files: Omit<OpenFiles, 'hidden'>): Promise<Buffer> {
  const { base, snapshot, prefix } = files;
  const { gitDir } = new Snapshots(findFolder(files));
  const scratch = await mkdtemp(join(tmpdir(), 'longhaul-patch-'));
  const git = (
    args: string[],
    { index = 'index', ...options }: { index?: string; paths?: string[]; tolerate?: number } = {},
  ) => {
    const env = { GIT_DIR: gitDir, GIT_WORK_TREE: scratch, GIT_INDEX_FILE: join(scratch, index) };
    return run('git', ['-c', 'core.splitIndex=false', ...args], { ...options, cwd: scratch, env });
  };
  const diff = (...options: string[]) => git(['diff-index', '--cached', ...options, base, '--', 'files']);

  async function findIgnored(paths: string[]): Promise<string[]> {
    const rules = splitPaths(await git(['ls-files', '-z', '*/.gitignore']));
    await git(['checkout-index', '-z', '--stdin'], { paths: rules });
    return splitPaths(await git(['check-ignore', '--no-index', '-z', '--stdin'], { paths, tolerate: 1 }));
  }

  /** The copy may have no repository, or a broken one. */
  async function listTracked(): Promise<string[]> {
    await writeFile(join(scratch, 'own-index'), await git(['cat-file', 'blob', ':repository/index']));
    return splitPaths(await git(['ls-files', '-z'], { index: 'own-index' })).map((path) => `files/${path}`);
  }

  try {
    await git(['read-tree', snapshot]);
    const ignored = await findIgnored(splitPaths(await diff('-z', '--name-only', '--diff-filter=A')));
    const tracked = new Set(await listTracked().catch(() => []));
    await git(['update-index', '-z', '--force-remove', '--stdin'], {
      paths: ignored.filter((path) => !tracked.has(path)),
    });
    return await diff(
      '--patch',
      '--binary',
      '--relative=files/',
      `--src-prefix=a/${prefix}`,
      `--dst-prefix=b/${prefix}`,
    );
  } finally {
    await rm(scratch, { recursive: true, force: true });
  }
}
