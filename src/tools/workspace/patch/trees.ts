/** Reads snapshots through a repository in a scratch folder, so that making a patch writes nothing to a workspace. */
import { copyFile, mkdir, mkdtemp, writeFile } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { listTracked } from '../absent.js';
import { toPointer } from '../lfs.js';
import { inGroups, type Options, run, splitPaths, toText } from '../programs.js';

/** A file or a link, as a tree holds it. */
export interface Blob {
  mode: string;
  id: string;
}

/** Its path starts from the copy. */
export interface Change {
  path: string;
  before?: Blob;
  after?: Blob;
}

const COPY = 'files/';
const toTreePath = (path: string) => COPY + path;
const toCopyPath = (path: string) => path.slice(COPY.length);

export async function prepareScratch(scratch: string, snapshots: string): Promise<void> {
  const files = {
    HEAD: 'ref: refs/heads/main\n',
    config: '[core]\nprotectNTFS = false\nsymlinks = false\n',
    'objects/info/alternates': `${resolve(snapshots, 'objects')}\n`,
    // The content alone decides what is binary.
    'info/attributes': '* !diff\n',
  };
  for (const folder of ['objects/info', 'refs', 'info']) await mkdir(join(scratch, folder), { recursive: true });
  for (const [name, text] of Object.entries(files)) await writeFile(join(scratch, name), text);
  await copyFile(join(snapshots, 'info/exclude'), join(scratch, 'info/exclude'));
}

/** A snapshot, with its own rules of what is ignored and converted. */
export class Tree {
  paths = new Set<string>();

  private constructor(
    private readonly scratch: string,
    private readonly folder: string,
    readonly id: string,
  ) {}

  static async open(scratch: string, id: string): Promise<Tree> {
    const tree = new Tree(scratch, await mkdtemp(join(scratch, 'tree-')), id);
    await tree.git(['read-tree', id]);
    const paths = splitPaths(await tree.git(['ls-files', '-z', COPY]));
    const rules = paths.filter((path) => /\/\.git(ignore|attributes)$/.test(path));
    await tree.git(['checkout-index', '-z', '--stdin'], { paths: rules });
    tree.paths = new Set(paths.map(toCopyPath));
    return tree;
  }

  git(args: string[], options: Options = {}, index = 'index'): Promise<Buffer> {
    const env = { GIT_DIR: this.scratch, GIT_WORK_TREE: this.folder, GIT_INDEX_FILE: `${this.folder}.${index}` };
    return run('git', args, { ...options, cwd: this.folder, env: { ...env, ...options.env } });
  }

  async listChanges(later: Tree): Promise<Change[]> {
    const fields = splitPaths(await this.git(['diff-tree', '-r', '-z', this.id, later.id, '--', COPY]));
    const toBlob = (mode = '', id = '') => (Number(mode) ? { mode, id } : undefined);
    return inGroups(fields, 2).map(([summary = '', path = '']) => {
      const [oldMode, newMode, oldId, newId] = summary.slice(1).split(' ');
      return { path: toCopyPath(path), before: toBlob(oldMode, oldId), after: toBlob(newMode, newId) };
    });
  }

  /** A folder's path ends in a slash. */
  async findIgnored(paths: string[]): Promise<Set<string>> {
    const options = { paths: paths.map(toTreePath), tolerate: 1 };
    const ignored = await this.git(['check-ignore', '--no-index', '-z', '--stdin'], options);
    return new Set(splitPaths(ignored).map(toCopyPath));
  }

  /** Those of the paths that have one of these attributes. */
  async findWith(attributes: string[], paths: string[]): Promise<Set<string>> {
    const output = await this.git(['check-attr', '-z', '--stdin', ...attributes], { paths: paths.map(toTreePath) });
    const found = inGroups(splitPaths(output), 3).filter(([, , value]) => value !== 'unspecified' && value !== 'unset');
    return new Set(found.map(([path = '']) => toCopyPath(path)));
  }

  /** The blob as git would store a file with those bytes at that path. */
  async convert(path: string, { mode, id }: Blob): Promise<Blob> {
    if (mode === '120000') return { mode, id };
    const input = await this.git(['cat-file', 'blob', id]);
    const args = ['hash-object', '-w', '--stdin', `--path=${toText(toTreePath(path))}`];
    return { mode, id: (await this.git(args, { input })).toString().trim() };
  }

  async toPointer({ mode, id }: Blob): Promise<Blob> {
    const input = toPointer(await this.git(['cat-file', 'blob', id]));
    return { mode, id: (await this.git(['hash-object', '-w', '--stdin'], { input })).toString().trim() };
  }

  /** A file of the copy's own repository, or nothing. */
  async readGitFile(name: string): Promise<string> {
    return String(await this.git(['cat-file', 'blob', `${this.id}:repository/${name}`]).catch(() => ''));
  }

  listTracked(...options: string[]): Promise<string[]> {
    return listTracked(this.git.bind(this), `${this.folder}.own`, options);
  }

  /** Compares a tree of all that the changes start from with one of all that they lead to. */
  async diff(changes: Change[], options: string[]): Promise<Buffer> {
    const write = async (side: 'before' | 'after') => {
      const paths = changes.flatMap(({ path, [side]: blob }) => (blob ? `${blob.mode} ${blob.id}\t${path}` : []));
      await this.git(['read-tree', '--empty'], {}, side);
      await this.git(['update-index', '-z', '--index-info'], { paths }, side);
      return (await this.git(['write-tree'], {}, side)).toString().trim();
    };
    return this.git(['diff-tree', '-r', ...options, await write('before'), await write('after')]);
  }
}
