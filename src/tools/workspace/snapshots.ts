/**
 * A workspace's snapshots are trees in a git directory that no command can see. They hold the copy, and the copy's own
 * repository beside it. A folder that the copy's `.gitignore` names is skipped, so dependencies cost a call nothing.
 */
import { mkdir, readFile, realpath, rename, rm, writeFile } from 'node:fs/promises';
import { join, relative } from 'node:path';
import { Root } from '../support/root.js';
import { DEPENDENCIES, findReturned, forgetAbsent, keepFiles } from './absent.js';
import { isDiskFull } from './disk.js';
import { onDisk, type Options, run, runGit, splitPaths, toText, unlock } from './programs.js';
import { type Changes, findChanges } from './scan.js';
import { readSkipList, toPattern, writeSkipList } from './skip-list.js';

/** Git keeps no empty folder, so each snapshot lists them in this file. */
const EMPTY_FOLDERS = 'empty-folders';
/** A repository's objects are many, and git is told to remove none, so a rollback can leave them. */
const ALWAYS_SKIPPED = ['repository/objects', 'repository/lfs'];

const SET_UP = {
  config: `[core]
  repositoryFormatVersion = 0
  fileMode = true
  splitIndex = true
  fsync = loose-object,pack
  fsyncMethod = batch
  compression = 1
  protectNTFS = false
  bigFileThreshold = 8m
`,
  HEAD: 'ref: refs/heads/main\n',
  // This outranks the copy's own attributes, so every byte is kept as it is.
  'info/attributes': '* -text -filter -ident -working-tree-encoding !diff\n',
};

export class Snapshots {
  /** The root of every snapshot. */
  readonly work: string;
  readonly files: string;
  readonly repository: string;
  readonly gitDir: string;
  readonly #skipList: string;

  constructor(
    folder: string,
    private readonly signal?: AbortSignal,
  ) {
    this.work = join(folder, 'work');
    this.files = join(this.work, 'files');
    this.repository = join(this.work, 'repository');
    this.gitDir = join(folder, 'snapshots');
    this.#skipList = join(this.gitDir, 'skipped');
  }

  git(args: string[], options: Options = {}): Promise<Buffer> {
    const env = { GIT_DIR: this.gitDir, GIT_WORK_TREE: this.work, ...options.env };
    return runGit(args, { ...options, cwd: this.work, env, signal: this.signal });
  }

  /** Takes the first snapshot. It has the files in `tracked` even if their folder is ignored. `rules` add to the copy's own. */
  async begin(tracked: string[], rules: string[]): Promise<string> {
    for (const folder of ['objects', 'refs', 'info']) await mkdir(join(this.gitDir, folder), { recursive: true });
    for (const [name, text] of Object.entries(SET_UP)) await writeFile(join(this.gitDir, name), text);
    // The copy is the folder `files` here, which no rule may take for one of the user's.
    const excluded = [...rules.map((rule) => rule.replace(/^!?\//, '$&files/')), '!/files/', ...DEPENDENCIES];
    await writeFile(join(this.gitDir, 'info/exclude'), excluded.join('\n'));
    await writeSkipList(this.#skipList, ALWAYS_SKIPPED, 'w');
    await writeFile(join(this.work, EMPTY_FOLDERS), '');
    await this.#add(
      await keepFiles(
        this.work,
        tracked.map((path) => `files/${path}`),
      ),
    );
    return (await this.take()) ?? this.#writeTree();
  }

  /** Nothing if no file has changed since the last snapshot or restore. */
  take(base?: string): Promise<string | undefined> {
    return this.#withPermissions(async () => {
      let changes = await this.#scan();
      // Other rules may ignore other folders.
      if ([...changes.written, ...changes.removed].some((path) => path.endsWith('/.gitignore'))) {
        // The old list stays until the new one is whole, or a rollback after a crash would remove those folders.
        const list = `${this.#skipList}.next`;
        await writeSkipList(list, ALWAYS_SKIPPED, 'w');
        changes = await this.#scan(list);
        await rename(list, this.#skipList);
      }
      const { written, removed } = changes;
      if (removed.length > 0) await this.git(['update-index', '-z', '--force-remove', '--stdin'], { paths: removed });
      await this.#add(written);
      if (removed.length > 0 || written.includes('repository/index')) await forgetAbsent(this);
      const returned = base ? await findReturned(this, base) : [];
      if (returned.length > 0) await Promise.all([this.#add(returned), forgetAbsent(this)]);
      return written.length + removed.length + returned.length > 0 ? this.#writeTree() : undefined;
    });
  }

  /** Like `take`, when only this file has been written. If snapshots have it already, no other is looked at. */
  async takeFile(path: string, base: string): Promise<string | undefined> {
    const inner = relative(await realpath(this.work), await (await Root.open(this.files)).locate(path));
    if (inner.endsWith('/.gitignore')) return this.take(base);
    return this.git(['update-index', '--', inner]).then(
      () => this.#writeTree(),
      () => this.take(base),
    );
  }

  restore(snapshot: string): Promise<void> {
    return this.#withPermissions(async () => {
      await rm(join(this.gitDir, 'index.lock'), { force: true });
      // Git does not see pipes and sockets, and one that is left would fail the command that makes it again.
      await run('find', [this.work, '-type', 'p,s', '-delete'], { signal: this.signal, tolerate: 1 });
      await this.git(['read-tree', '--reset', '-u', snapshot]);
      await forgetAbsent(this);
      await this.clean();
      await this.#skipOnlyIgnored();
      const folders = [...(await this.#readEmptyFolders()), 'files/.git', 'repository'];
      for (const folder of folders) await mkdir(onDisk(this.work, folder), { recursive: true });
    });
  }

  /** Removes the files that the last snapshot lacks, except in skipped folders. */
  async clean(): Promise<void> {
    const skipped = await readSkipList(this.#skipList);
    await this.git(['clean', '-qffdx', ...skipped.map((folder) => `--exclude=${toText(toPattern(folder))}`)]);
  }

  /** A folder that only a later step's rules ignore belongs to that step. */
  async #skipOnlyIgnored(): Promise<void> {
    const skipped = (await readSkipList(this.#skipList)).filter((folder) => !ALWAYS_SKIPPED.includes(folder));
    const ignored = await this.#findIgnored(skipped).catch(() => new Set(skipped));
    if (skipped.every((folder) => ignored.has(folder))) return;
    await writeSkipList(`${this.#skipList}.next`, [...ALWAYS_SKIPPED, ...ignored], 'w');
    await rename(`${this.#skipList}.next`, this.#skipList);
    await this.clean();
  }

  async #add(paths: string[]): Promise<void> {
    if (paths.length === 0) return;
    // Many files go into one pack, which is quicker and smaller than a file for each.
    const packing = paths.length > 200 ? ['-c', 'core.bigFileThreshold=1'] : [];
    await this.git([...packing, 'update-index', '-z', '--add', '--replace', '--stdin'], { paths });
  }

  /** Those of these paths that the copy's rules ignore. */
  async #findIgnored(paths: string[]): Promise<Set<string>> {
    if (paths.length === 0) return new Set();
    return new Set(splitPaths(await this.git(['check-ignore', '--no-index', '-z', '--stdin'], { paths, tolerate: 1 })));
  }

  async #scan(skipList = this.#skipList): Promise<Changes> {
    const [untracked, modified, wereEmpty] = await Promise.all([
      this.git(['ls-files', '-z', '--others', '--directory', `--exclude-from=${skipList}`]),
      // This comes second, because its many threads would hold up the start of the other.
      this.git(['diff-files', '-z', '--name-only']),
      this.#readEmptyFolders(),
    ]);
    const suspects = {
      tracked: splitPaths(modified),
      untracked: splitPaths(untracked).map((path) => path.replace(/\/$/, '')),
    };
    const isKnown = (folder: string) => wereEmpty.some((empty) => `${empty}/`.startsWith(`${folder}/`));
    const changes = await findChanges(this.work, suspects, async (folders) => {
      const ignored = await this.#findIgnored(
        folders.filter((folder) => folder.startsWith('files/') && !isKnown(folder)),
      );
      return new Set([...ignored, ...ALWAYS_SKIPPED]);
    });
    if (changes.skipped.length > 0) await writeSkipList(skipList, changes.skipped, 'a');
    const empty = changes.empty.toSorted();
    if (empty.join('\0') === wereEmpty.join('\0')) return changes;
    await writeFile(join(this.work, EMPTY_FOLDERS), empty.map((folder) => `${folder}\0`).join(''), 'latin1');
    return { ...changes, written: [...changes.written, EMPTY_FOLDERS] };
  }

  async #writeTree(): Promise<string> {
    return (await this.git(['write-tree'])).toString().trim();
  }

  async #readEmptyFolders(): Promise<string[]> {
    return splitPaths(await readFile(join(this.work, EMPTY_FOLDERS)));
  }

  #withPermissions<T>(work: () => Promise<T>): Promise<T> {
    return work().catch(async (error: unknown) => {
      this.signal?.throwIfAborted();
      if (isDiskFull(error)) throw error;
      await unlock(this.work);
      return work();
    });
  }
}
