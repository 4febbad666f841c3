/** Turns a run's work into a branch of the original repository: the user's uncommitted changes, its commits, the rest. */
import { join } from 'node:path';
import type { Branch } from '../../../agent/workspace.js';
import { UsageError } from '../../../common/errors.js';
import { DEPENDENCIES } from '../absent.js';
import { findWithheld } from '../listing.js';
import type { Original } from '../original.js';
import { type Comparison, listOmissions, type StoredFiles, withComparison } from '../patch/comparison.js';
import { LIKE_GIT } from '../patch/select.js';
import type { Tree } from '../patch/trees.js';
import { foldersAbove, run } from '../programs.js';
import { readCommits } from './commits.js';
import { type Edit, Target } from './target.js';

const USERS_CHANGES = 'Keep the changes that were uncommitted when the run began\n';

/** `message` is for what the run has left uncommitted. Nothing if the run has changed nothing that git would track. */
export function makeBranch(files: StoredFiles, name: string, message: string): Promise<Branch | undefined> {
  return withComparison(files, async (comparison) => {
    const { original, scratch, base, last, allowed, reasons } = comparison;
    const { head, uncommitted } = requireWork(original, files);
    const target = await Target.open(files.source, scratch);
    await target.checkName(name);
    const submodules = await listSubmodules(target, head);
    const prefix = Buffer.from(files.prefix).toString('latin1');
    const isInSubmodule = (path: string) => foldersAbove(`${prefix}${path}/`).some((folder) => submodules.has(folder));
    for (const { path } of allowed) if (isInSubmodule(path)) reasons.set(path, 'blocked');
    const changed = allowed.map(({ path }) => path).filter((path) => !reasons.has(path));
    const commits = files.prefix ? [] : await readCommits(comparison);
    if (changed.length + commits.length === 0) return undefined;

    const onDisk = new Set(original.entries.filter(({ kind }) => kind !== 'folder').map(({ path }) => path));
    const isWithheld = findWithheld(original.entries);
    const users = uncommitted.filter(
      (path) => base.paths.has(path) || !(onDisk.has(path) || isWithheld(path) || path.endsWith('/')),
    );
    const usersTree = await target.writeTree(head, toEdit(comparison, base, users, files.prefix));
    const start = await target.commitIfChanged(usersTree, head, { message: USERS_CHANGES });

    const isOffLimits = findOffLimits(original);
    const mayTake = (path: string) => !isOffLimits(path) && !isInSubmodule(path);
    const rewritten = new Map([[head, start]]);
    let tip = start;
    for (const { id, parents, edit, ...text } of commits) {
      const onto = (parents.length > 0 ? parents : [head]).map((parent) => rewritten.get(parent) ?? parent);
      const taken = { ...edit, written: edit.written.filter(mayTake), removed: edit.removed.filter(mayTake) };
      tip = await target.commit(await target.writeTree(onto[0], taken), onto, text);
      rewritten.set(id, tip);
    }

    // A file that a sparse checkout leaves off the disk is in no snapshot, so the commits say what became of it.
    const skipped = new Set(
      (await last.listTracked('-t')).flatMap((line) => (line.startsWith('S ') ? line.slice(2) : [])),
    );
    const isSparse = (path: string) => skipped.has(path) && !last.paths.has(path);
    const sparse = (await target.listTree(tip)).filter((entry) => isSparse(entry.slice(entry.indexOf('\t') + 1)));
    const tree = await target.writeTree(start, toEdit(comparison, last, changed, files.prefix), sparse);
    tip = await target.commitIfChanged(tree, tip, { message });
    if (!tip || tip === start) return undefined;
    // With an empty old value, git refuses a branch that has appeared meanwhile.
    await target.git(['update-ref', '-m', 'longhaul changes', `refs/heads/${name}`, tip, '']);
    const count = await target.git(['rev-list', '--count', tip, ...(head ? [`^${head}`] : [])]);
    return { name, repository: target.top, commits: Number(count), ...(await listOmissions(comparison)) };
  });
}

function requireWork({ work }: Original, { source }: StoredFiles): NonNullable<Original['work']> {
  if (work) return work;
  throw new UsageError(
    `The run has no commit to go on from: ${source} was in no git repository, or longhaul 0.2.0 made the copy. Take the changes as a patch.`,
  );
}

/** Each ends in a slash. */
async function listSubmodules(target: Target, head: string | undefined): Promise<Set<string>> {
  const entries = await target.listTree(head).catch((cause: unknown) => {
    throw new UsageError(
      `${target.top} no longer has the commit ${head}, which the run began at. Take the changes as a patch.`,
      { cause },
    );
  });
  return new Set(
    entries.flatMap((entry) => (entry.startsWith('160000') ? `${entry.slice(entry.indexOf('\t') + 1)}/` : [])),
  );
}

/** What a patch would not touch either: files that the run was not given, the user's ignored ones, and dependencies. */
function findOffLimits({ entries, tracked, ignored }: Original): (path: string) => boolean {
  const [isWithheld, wasTracked, usersIgnored] = [findWithheld(entries), new Set(tracked), new Set(ignored)];
  return (path) =>
    LIKE_GIT.test(path) ||
    isWithheld(path) ||
    [path, ...foldersAbove(path)].some((each) => usersIgnored.has(each)) ||
    (!wasTracked.has(path) && DEPENDENCIES.some((folder) => `/${path}`.includes(`/${folder}`)));
}

/** These paths as that snapshot has them, byte for byte. */
function toEdit({ snapshots, scratch }: Comparison, tree: Tree, paths: string[], prefix: string): Edit {
  const inRepository = (path: string) => Buffer.from(prefix).toString('latin1') + path;
  async function checkOut(folder: string, written: string[]): Promise<void> {
    if (written.length === 0) return;
    const env = { GIT_INDEX_FILE: join(scratch, 'snapshot-index'), GIT_WORK_TREE: folder };
    const git = (args: string[], paths?: string[]) =>
      run('git', ['-c', 'core.splitIndex=false', ...args], {
        cwd: folder,
        env: { ...env, GIT_DIR: snapshots.gitDir },
        paths,
      });
    await git(['read-tree', '--empty']);
    await git(['read-tree', `--prefix=${prefix}`, `${tree.id}:files`]);
    await git(['checkout-index', '-z', '--stdin'], written);
  }
  const pathsOf = (isThere: boolean) => paths.filter((path) => tree.paths.has(path) === isThere).map(inRepository);
  return { written: pathsOf(true), removed: pathsOf(false), checkOut };
}
