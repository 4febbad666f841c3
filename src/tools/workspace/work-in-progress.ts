/** Where the user's work stood when the folder was copied. A branch goes on from there. */
import { splitPaths } from './programs.js';
import type { UsersGit } from './users-git.js';

export interface WorkInProgress {
  /** Absent before the first commit. */
  head?: string;
  /** The paths that differ from `head`, or may. */
  uncommitted: string[];
  /** By the name of each filter in use, the files that go through it. */
  filtered: Record<string, string[]>;
}

export async function readWorkInProgress(git: UsersGit, prefix: string): Promise<WorkInProgress> {
  const settings = await git.readSettings('^filter\\..*\\.(clean|process)$');
  const filters = [...new Set([...settings.keys()].map((name) => name.slice('filter.'.length, name.lastIndexOf('.'))))];
  const filtered: WorkInProgress['filtered'] = {};
  for (const name of filters) {
    const paths = splitPaths(await git.ask(['ls-files', '-z', `:(attr:filter=${name})`]));
    if (paths.length > 0) filtered[name] = paths;
  }
  // A filter is a program that the repository names, so it runs only in the sandbox.
  const off = filters.flatMap((name) => ['clean', 'process', 'required'].map((key) => `filter.${name}.${key}`));
  const env = Object.fromEntries([
    ['GIT_CONFIG_COUNT', String(off.length)],
    ...off.flatMap((key, index) => [
      [`GIT_CONFIG_KEY_${index}`, key],
      [`GIT_CONFIG_VALUE_${index}`, ''],
    ]),
  ]);
  const options = ['--porcelain', '-z', '--untracked-files=all', '--no-renames', '--ignore-submodules=all'];
  const status = splitPaths(await git.ask(['status', ...options, '.'], { env }));
  const uncommitted = status.map((line) => line.slice('XY '.length + Buffer.byteLength(prefix)));
  return {
    head: (await git.askLine(['rev-parse', '--verify', '--quiet', 'HEAD'])) || undefined,
    uncommitted,
    filtered,
  };
}
