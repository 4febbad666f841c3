/** Gives the copy a repository in the original's state, but without its hooks, stashes and remotes, which may hold tokens. */
import { existsSync } from 'node:fs';
import { copyFile, mkdir, readFile, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { copyLfsObjects } from './lfs.js';
import { type Entry, findWithheld, mayBeSecret } from './listing.js';
import { ignoreMissing, inGroups, onDisk, type Options, run, splitPaths } from './programs.js';
import type { Snapshots } from './snapshots.js';
import type { UsersGit } from './users-git.js';
import type { WorkInProgress } from './work-in-progress.js';

/** Without these, git would see changes in files that nobody has touched. */
const KEPT_SETTINGS = '^(core\\.(autocrlf|eol|filemode|symlinks|sparsecheckout(cone)?)|filter\\.lfs\\..*)$';
const OTHER_HEADS = ['MERGE_HEAD', 'CHERRY_PICK_HEAD', 'REVERT_HEAD'];
const KEPT_FILES = [...OTHER_HEADS, 'MERGE_MSG', 'MERGE_MODE', 'SQUASH_MSG', 'info/sparse-checkout', 'info/attributes'];
/** By the file that shows it. These hold commands to run, or commits that no branch has. */
const LOST_STATES = {
  'rebase-merge': 'rebase',
  'rebase-apply': 'rebase or git am',
  sequencer: 'series of cherry-picks or reverts',
  BISECT_LOG: 'bisect',
};

interface Original extends WorkInProgress {
  entries: Entry[];
  rules: string[];
}

/** Gives a notice for each part of that state which it cannot keep. */
export async function cloneRepository(
  source: UsersGit,
  original: Original,
  { files, repository, gitDir }: Snapshots,
  signal: AbortSignal,
): Promise<string[]> {
  const env = { GIT_DIR: repository, GIT_WORK_TREE: files };
  const git = (args: string[], options?: Options) => run('git', args, { cwd: files, env, signal, ...options });
  await cloneShared(source.folder, repository, `${gitDir}.config`, signal);
  await git(['config', '--remove-section', 'remote.origin']);
  await git(['config', 'core.bare', 'false']);
  // A rollback or a fork may go back to any commit, so `git gc` must not prune it.
  await git(['config', 'extensions.preciousObjects', 'true']);
  // A clone takes a detached head for any branch that is at the same commit.
  if (original.head && !(await source.askLine(['symbolic-ref', '--quiet', 'HEAD'])))
    await git(['update-ref', '--no-deref', 'HEAD', original.head]);
  await git(['reset', '--quiet']);
  await git(['update-index', '-z', '--index-info'], { paths: await listStaged(source, original) });
  await mkdir(join(repository, 'info'), { recursive: true });
  await writeFile(join(repository, 'info/exclude'), original.rules.join('\n'));
  for (const [index, path] of (await source.locate(...KEPT_FILES)).entries()) {
    await copyFile(path, join(repository, KEPT_FILES[index] ?? '')).catch(ignoreMissing);
  }

  // Only the objects that those name are copied. The others include files that were once staged by mistake.
  const heads = await Promise.all(OTHER_HEADS.map((name) => readFile(join(repository, name), 'utf8').catch(() => '')));
  const reachable = ['--all', '--indexed-objects', ...(heads.join('').match(/^\w+/gm) ?? [])];
  const input = await git(['rev-list', '--objects', '--no-object-names', '--missing=allow-any', ...reachable]);
  await git(['pack-objects', '--quiet', '--window=0', '--delta-base-offset', join(repository, 'objects/pack/pack')], {
    input,
  });
  await rm(join(repository, 'objects/info/alternates'), { force: true });

  // The copy's `git status` must not take the files that were left out, or never checked out, for deletions.
  const tags = splitPaths(await source.ask(['ls-files', '-z', '-t']));
  const skipped = new Set(tags.flatMap((line) => (line.startsWith('S ') ? line.slice(2) : [])));
  const [tracked, deleted] = [await git(['ls-files', '-z', '-t']), await git(['ls-files', '-z', '--deleted'])];
  for (const path of splitPaths(deleted)) if (existsSync(onDisk(source.folder, path))) skipped.add(path);
  const merged = splitPaths(tracked).flatMap((line) => (line.startsWith('H ') ? line.slice(2) : []));
  await git(['update-index', '-z', '--skip-worktree', '--stdin'], {
    paths: merged.filter((path) => skipped.has(path)),
  });

  // This comes last, so that no filter runs outside the sandbox.
  for (const [name, value] of await source.readSettings(KEPT_SETTINGS)) await git(['config', '--', name, value]);
  return [...(await copyLfsObjects(source, repository, signal)), ...(await describeLost(source, original))];
}

async function cloneShared(source: string, target: string, settings: string, signal: AbortSignal): Promise<void> {
  // A clone reads the source in a second process, which gets no settings from the command line.
  await writeFile(settings, '[safe]\ndirectory = *\n');
  const withRemotes = ['--config', 'remote.origin.fetch=+refs/remotes/*:refs/remotes/*'];
  const clone = ['clone', '--quiet', '--bare', '--shared', '--template=', ...withRemotes, '--', source, target];
  await run('git', clone, { env: { GIT_CONFIG_GLOBAL: settings }, signal }).finally(() => rm(settings));
}

/** How the index differs from HEAD, as lines for `update-index --index-info`. A secret is never taken as staged. */
async function listStaged(source: UsersGit, { head, entries }: Original): Promise<string[]> {
  const base = head ?? (await source.askLine(['hash-object', '-t', 'tree', '/dev/null']));
  const changed = await source.run(['diff-index', '-z', '--cached', '--ita-invisible-in-index', base]);
  // A path with a conflict comes as removed, and then with each of its sides.
  const lines = inGroups(splitPaths(changed), 2).map(([summary = '', path]) => {
    const [, mode, , id] = summary.split(' ');
    return `${mode} ${id}\t${path}`;
  });
  lines.push(...splitPaths(await source.run(['ls-files', '-z', '--unmerged'])));
  const [isWithheld, present] = [findWithheld(entries), new Set(entries.map(({ path }) => path))];
  return lines.filter((line) => {
    const path = line.slice(line.indexOf('\t') + 1);
    return !isWithheld(path) && (present.has(path) || line.startsWith('000000') || !mayBeSecret(path));
  });
}

async function describeLost(source: UsersGit, { filtered }: Original): Promise<string[]> {
  const marks = await source.locate(...Object.keys(LOST_STATES));
  const states = Object.values(LOST_STATES).filter((_, index) => existsSync(marks[index] ?? ''));
  const filters = Object.keys(filtered).filter((name) => name !== 'lfs');
  return [
    ...states.map(
      (state) =>
        `${source.folder} is in the middle of a ${state}. The copy has its files and its index, but cannot go on with it.`,
    ),
    ...filters.map(
      (name) =>
        `The copy lacks the git filter "${name}", so its files show as changed there. Take the run's work as a branch, not as a patch.`,
    ),
  ];
}
