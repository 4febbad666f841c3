/** Makes a run's workspace, and removes it. */
import { randomBytes } from 'node:crypto';
import { existsSync } from 'node:fs';
import { lstat, mkdir, readdir, realpath, rename, rm } from 'node:fs/promises';
import { join } from 'node:path';
import type { OpenFiles, WorkspaceHost } from '../../agent/workspace.js';
import type { Files } from '../../log/files.js';
import { copyFolder, isLeftOut } from './copy.js';
import { onDisk, removeFolder, run, splitPaths } from './programs.js';
import { Snapshots } from './snapshots.js';
import { findFolder } from './store.js';

/** The user's own repository is trusted, whoever owns its folder. */
const TRUSTING = ['-c', 'safe.directory=*', '-c', 'core.fsmonitor=false'];

export function createWorkspace(id: string, from: string, host: WorkspaceHost, signal: AbortSignal): Promise<Files> {
  return build(id, host.directory, async (folder) => {
    const source = await realpath(from);
    const snapshots = new Snapshots(folder, signal);
    const hidden = await Promise.all(host.hidden.map((path) => realpath(path).catch(() => path)));
    await copyFolder(source, snapshots.files, hidden, signal);
    for (const path of [join(snapshots.files, '.git'), snapshots.repository]) await mkdir(path);
    // Outside a repository these fail, and there is nothing to know.
    const ask = (...args: string[]) =>
      run('git', [...TRUSTING, ...args], { cwd: source, signal }).catch(() => Buffer.of());
    const isTop = (await ask('rev-parse', '--show-toplevel')).toString() === `${source}\n`;
    if (isTop) await cloneRepository(source, snapshots, signal);
    const prefix = (await ask('rev-parse', '--show-prefix')).toString().replace(/\n$/, '');
    const forced = splitPaths(await ask('ls-files', '-z', '--cached', '--ignored', '--exclude-standard'));
    const stats = await Promise.all(forced.map((path) => lstat(onDisk(snapshots.files, path)).catch(() => undefined)));
    const base = await snapshots.begin(
      forced.flatMap((path, index) => (stats[index]?.isFile() ? `files/${path}` : [])),
    );
    return { id, source, prefix, base, snapshot: base };
  });
}

/** A clone has the history, but none of the hooks, and none of the settings, which may hold tokens. */
async function cloneRepository(source: string, { files, repository }: Snapshots, signal: AbortSignal): Promise<void> {
  const clone = [
    'clone',
    '--quiet',
    '--mirror',
    '--no-hardlinks',
    '--dissociate',
    '--template=',
    '--',
    source,
    repository,
  ];
  await run('git', [...TRUSTING, ...clone], { signal });
  const env = { GIT_DIR: repository, GIT_WORK_TREE: files };
  const git = (args: string[], paths?: string[]) => run('git', args, { cwd: files, env, paths, signal });
  await git(['config', '--remove-section', 'remote.origin']);
  await git(['config', 'core.bare', 'false']);
  await git(['reset', '--quiet']);
  // The copy's `git status` must not take the credentials that were left out for deletions.
  const missing = splitPaths(await git(['ls-files', '-z', '--deleted'])).filter(isLeftOut);
  await git(['update-index', '-z', '--skip-worktree', '--stdin'], missing);
}

/** The origin may be at work meanwhile, so some files may vanish. */
export function forkWorkspace(id: string, origin: OpenFiles, signal: AbortSignal): Promise<Files> {
  const { source, prefix, base, snapshot } = origin;
  const from = new Snapshots(findFolder(origin));
  return build(id, origin.directory, async (folder) => {
    await run('cp', ['-a', '--reflink=auto', '--', from.gitDir, from.work, folder], { signal, tolerate: 1 });
    const snapshots = new Snapshots(folder, signal);
    await rm(join(snapshots.gitDir, 'index'), { force: true });
    await snapshots.restore(snapshot);
    return { id, source, prefix, base, snapshot };
  });
}

/** A workspace appears under its name only once it is whole. */
async function build(id: string, directory: string, fill: (folder: string) => Promise<Files>): Promise<Files> {
  await mkdir(directory, { recursive: true, mode: 0o700 });
  await removeWorkspaces(directory, [id]);
  const draft = join(directory, `${id}.${randomBytes(4).toString('hex')}`);
  await mkdir(draft, { mode: 0o700 });
  try {
    const files = await fill(draft);
    await rename(draft, join(directory, id));
    return files;
  } catch (error) {
    await removeFolder(draft);
    throw error;
  }
}

/** Drafts that a crash has left go too. */
export async function removeWorkspaces(directory: string, ids: string[]): Promise<void> {
  const doomed = new Set(ids);
  for (const name of existsSync(directory) ? await readdir(directory) : []) {
    if (doomed.has(name.split('.')[0] ?? '')) await removeFolder(join(directory, name));
  }
}
