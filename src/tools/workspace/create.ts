/** Makes a run's workspace, and removes it. */
import { randomBytes } from 'node:crypto';
import { existsSync } from 'node:fs';
import { mkdir, readdir, realpath, rename, rm } from 'node:fs/promises';
import { join } from 'node:path';
import type { OpenFiles, WorkspaceHost } from '../../agent/workspace.js';
import type { Files } from '../../log/files.js';
import { cloneRepository } from './clone.js';
import { copyEntries } from './copy.js';
import { readInstructions } from './instructions.js';
import { listSource, TooLargeError } from './listing.js';
import { saveOriginal } from './original.js';
import { removeFolder, run } from './programs.js';
import { readRepository } from './repository.js';
import { copySiblings } from './siblings.js';
import { Snapshots } from './snapshots.js';
import { findFolder } from './store.js';
import { saveSurroundings } from './surroundings.js';
import { UsersGit } from './users-git.js';
import { readWorkInProgress } from './work-in-progress.js';

export function createWorkspace(id: string, from: string, host: WorkspaceHost, signal: AbortSignal): Promise<Files> {
  return build(id, host.directory, async (folder) => {
    const source = await realpath(from);
    const snapshots = new Snapshots(folder, signal);
    const hidden = await Promise.all(host.hidden.map((path) => realpath(path).catch(() => path)));
    const entries = await listSource(source, hidden, signal);
    await copyEntries(source, snapshots.files, entries, signal);
    for (const path of [join(snapshots.files, '.git'), snapshots.repository]) await mkdir(path);
    const { top, prefix, tracked, forced, ignored, rules } = await readRepository(source, signal);
    const git = new UsersGit(source, signal);
    const work = top === undefined ? undefined : await readWorkInProgress(git, prefix);
    const notices =
      work && top === source ? await cloneRepository(git, { ...work, entries, rules }, snapshots, signal) : [];
    const base = await snapshots.begin(forced, rules);
    const { gitDir } = snapshots;
    const siblings = await copySiblings(source, { top, hidden, gitDir }, signal).catch((error: unknown) => {
      if (!(error instanceof TooLargeError)) throw error;
      return void notices.push(
        "The monorepo's other packages are too large to copy. Name those that it needs in readOnly.",
      );
    });
    await saveOriginal(gitDir, { entries, tracked, ignored, work });
    await saveSurroundings(gitDir, { instructions: await readInstructions(snapshots), siblings, notices });
    return { id, source, prefix, base, snapshot: base };
  });
}

/** The origin may be at work meanwhile, so some files may vanish. */
export function forkWorkspace(id: string, origin: OpenFiles, signal: AbortSignal): Promise<Files> {
  const { source, prefix, base, snapshot, background } = origin;
  const from = new Snapshots(findFolder(origin));
  return build(id, origin.directory, async (folder) => {
    await run('cp', ['-a', '--reflink=auto', '--', from.gitDir, from.work, folder], { signal, tolerate: 1 });
    const snapshots = new Snapshots(folder, signal);
    await rm(join(snapshots.gitDir, 'index'), { force: true });
    await snapshots.restore(snapshot);
    return { id, source, prefix, base, snapshot, background };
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
