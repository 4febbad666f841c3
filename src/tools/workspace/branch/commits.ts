/** Reads the commits that a run has made. Only the copy's objects are used, never its settings or its hooks. */
import { mkdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { UsageError } from '../../../common/errors.js';
import { resolvePointer } from '../lfs.js';
import type { Comparison } from '../patch/comparison.js';
import type { Tree } from '../patch/trees.js';
import { inGroups, onDisk, type Options, run, splitPaths } from '../programs.js';
import type { CommitText, Edit } from './target.js';

const SUBMODULE = '160000';
const FIELDS = ['%H', '%P', '%an', '%ae', '%aI', '%cI', '%B'];

export interface Commit extends CommitText {
  id: string;
  parents: string[];
  /** Against its first parent. */
  edit: Edit;
}

/** Oldest first. */
export async function readCommits({ snapshots, scratch, base, last, original }: Comparison): Promise<Commit[]> {
  const tip = await readHead(last);
  if (!tip || tip === original.work?.head) return [];
  const { repository } = snapshots;
  await refuseOddObjects(repository);
  const gitDir = join(scratch, 'commits');
  for (const folder of ['objects/info', 'refs']) await mkdir(join(gitDir, folder), { recursive: true });
  await writeFile(join(gitDir, 'HEAD'), 'ref: refs/heads/main\n');
  await writeFile(join(gitDir, 'objects/info/alternates'), `${join(repository, 'objects')}\n`);
  await writeFile(join(gitDir, 'shallow'), await base.readGitFile('shallow'));
  const git = (args: string[], options?: Options) =>
    run('git', args, { cwd: scratch, ...options, env: { GIT_DIR: gitDir, ...options?.env } });

  const known = [original.work?.head, await base.readGitFile('packed-refs'), await base.readGitFile('MERGE_HEAD')];
  const range = [tip, ...(known.join('\n').match(/^[\da-f]{40}/gm) ?? []).map((id) => `^${id}`)];
  const format = `--format=${FIELDS.join('%x00')}`;
  const log = await git(['log', '-z', '--reverse', '--topo-order', format, '--stdin'], {
    input: Buffer.from(range.join('\n')),
  });

  async function readEdit(id: string, parent: string | undefined): Promise<Edit> {
    const output = await git(['diff-tree', '-r', '-z', '--no-commit-id', parent ?? '--root', id]);
    const changes = inGroups(splitPaths(output), 2).filter(
      ([summary = '']) => !summary.slice(1, 14).includes(SUBMODULE),
    );
    const pathsOf = (isRemoved: boolean) =>
      changes.flatMap(([summary = '', path = '']) => (summary.endsWith('D') === isRemoved ? path : []));
    async function checkOut(folder: string, paths: string[]): Promise<void> {
      const options = { cwd: folder, env: { GIT_WORK_TREE: folder } };
      await git(['read-tree', id], options);
      await git(['checkout-index', '-z', '--stdin'], { ...options, paths });
      for (const path of paths) await resolvePointer(onDisk(folder, path), repository);
    }
    return { written: pathsOf(false), removed: pathsOf(true), checkOut };
  }

  const commits: Commit[] = [];
  for (const fields of inGroups(log.toString().split('\0').slice(0, -1), FIELDS.length)) {
    const [id = '', parentIds, name = '', email = '', written = '', committed = '', message = ''] = fields;
    const parents = parentIds ? parentIds.split(' ') : [];
    const env = {
      GIT_AUTHOR_NAME: name,
      GIT_AUTHOR_EMAIL: email,
      GIT_AUTHOR_DATE: written,
      GIT_COMMITTER_DATE: committed,
    };
    commits.push({ id, parents, message, env, edit: await readEdit(id, parents[0]) });
  }
  return commits;
}

async function readHead(tree: Tree): Promise<string | undefined> {
  const head = (await tree.readGitFile('HEAD')).trim();
  const name = /^ref: (refs\/.+)/.exec(head)?.[1];
  const packed = async () =>
    (await tree.readGitFile('packed-refs')).split('\n').find((line) => line.endsWith(` ${name}`));
  return /^[\da-f]{40}/.exec((name ? (await tree.readGitFile(name)) || (await packed()) : head) ?? '')?.[0];
}

/** A link or a list of alternates would lead git to other repositories on this machine, and a pipe would hang it. */
async function refuseOddObjects(repository: string): Promise<void> {
  const search = ['objects', '(', '!', '-type', 'f,d', '-o', '-name', 'alternates', ')', '-print', '-quit'];
  const odd = String(await run('find', search, { cwd: repository })).trim();
  if (odd)
    throw new UsageError(
      `The run has put .git/${odd} in its repository, so its commits cannot be read safely. Take the changes as a patch.`,
    );
}
