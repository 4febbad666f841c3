/** Makes commits in the user's repository, with an index and a working tree of its own. */
import { mkdtemp, symlink } from 'node:fs/promises';
import { join } from 'node:path';
import { UsageError } from '../../../common/errors.js';
import { type Options, splitPaths } from '../programs.js';
import { toArguments, UsersGit } from '../users-git.js';

const SETTINGS = ['core.sparseCheckout=false', 'index.sparse=false', 'core.splitIndex=false', 'core.safecrlf=false'];

/** Some paths of a tree. `checkOut` writes those that it has into a folder, as a working tree would have them. */
export interface Edit {
  written: string[];
  removed: string[];
  checkOut: (folder: string, paths: string[]) => Promise<unknown>;
}

export interface CommitText {
  message: string;
  /** Git's variables for the author and the dates. */
  env?: Record<string, string>;
}

export class Target {
  private constructor(
    readonly top: string,
    private readonly gitDir: string,
    private readonly scratch: string,
  ) {}

  static async open(source: string, scratch: string): Promise<Target> {
    const found = await new UsersGit(source).askLine(['rev-parse', '--show-toplevel', '--absolute-git-dir']);
    const [top, gitDir] = found.split('\n');
    if (!top || !gitDir)
      throw new UsageError(`${source} is no longer in a git repository. Take the changes as a patch.`);
    return new Target(top, gitDir, scratch);
  }

  async git(args: string[], options: Options = {}): Promise<string> {
    const env = { GIT_DIR: this.gitDir, GIT_INDEX_FILE: join(this.scratch, 'branch-index'), ...options.env };
    const output = await new UsersGit(this.top).run([...toArguments(SETTINGS), ...args], { ...options, env });
    return output.toString('latin1').replace(/\n$/, '');
  }

  async checkName(name: string): Promise<void> {
    const isValid = await this.git(['check-ref-format', '--branch', name]).then(
      (read) => read === Buffer.from(name).toString('latin1'),
      () => false,
    );
    if (!isValid)
      throw new UsageError(`Git takes no branch named ${JSON.stringify(name)}. Give a name such as night/fix.`);
    const names = Buffer.from(await this.git(['for-each-ref', '--format=%(refname:strip=2)', 'refs/heads']), 'latin1')
      .toString()
      .split('\n');
    const current = await this.git(['symbolic-ref', '--quiet', '--short', 'HEAD'], { tolerate: 1 });
    const taken = [...names, current].find(
      (other) => `${other}/`.startsWith(`${name}/`) || name.startsWith(`${other}/`),
    );
    if (taken)
      throw new UsageError(`${this.top} has a branch named ${taken} already. Give another name.`, {
        code: 'AlreadyExists',
      });
  }

  /** Each entry of a commit's tree, as `MODE TYPE ID`, a tab and its path. */
  async listTree(commit: string | undefined): Promise<string[]> {
    return commit
      ? splitPaths(Buffer.from(await this.git(['ls-tree', '-r', '-z', '--full-tree', commit]), 'latin1'))
      : [];
  }

  /** The user's own git adds the files, so its line ends, LFS and other filters apply. `entries` are taken as they are. */
  async writeTree(
    parent: string | undefined,
    { written, removed, checkOut }: Edit,
    entries: string[] = [],
  ): Promise<string> {
    const folder = await mkdtemp(join(this.scratch, 'files-'));
    await checkOut(folder, written);
    // A filter may look for the repository there.
    await symlink(this.gitDir, join(folder, '.git'));
    const git = (args: string[], paths?: string[]) =>
      this.git(args, { cwd: folder, env: { GIT_WORK_TREE: folder }, paths });
    await git(['read-tree', parent ?? '--empty']);
    await git(['update-index', '-z', '--force-remove', '--stdin'], removed);
    await git(['update-index', '-z', '--add', '--replace', '--stdin'], written);
    await git(['update-index', '-z', '--index-info'], entries);
    return git(['write-tree', '--missing-ok']);
  }

  commit(tree: string, parents: (string | undefined)[], { message, env }: CommitText): Promise<string> {
    const identity = Object.fromEntries(
      ['AUTHOR', 'COMMITTER'].flatMap((role) => [
        [`GIT_${role}_NAME`, 'longhaul'],
        [`GIT_${role}_EMAIL`, 'longhaul@localhost'],
      ]),
    );
    const options = parents.flatMap((parent) => (parent ? ['-p', parent] : []));
    return this.git(['commit-tree', ...options, tree], { input: Buffer.from(message), env: { ...identity, ...env } });
  }

  /** Gives `parent` if that has this tree already. */
  async commitIfChanged(tree: string, parent: string | undefined, text: CommitText): Promise<string | undefined> {
    const before = await this.git(
      parent ? ['rev-parse', `${parent}^{tree}`] : ['hash-object', '-t', 'tree', '/dev/null'],
    );
    return tree === before ? parent : this.commit(tree, [parent], text);
  }
}
