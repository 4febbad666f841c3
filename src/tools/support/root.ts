import type { Stats } from 'node:fs';
import { lstat, readdir, realpath, stat } from 'node:fs/promises';
import { basename, dirname, isAbsolute, join, relative, resolve, sep } from 'node:path';
import { getSystemErrorMap } from 'node:util';
import { ToolError } from '../../agent/errors.js';
import { isPrivatePath } from './private-files.js';

export interface Entry {
  /** The path from the root, with `/` between its parts. */
  path: string;
  realPath: string;
  stats: Stats;
}

const BULKY_FOLDERS = new Set(['.git', 'node_modules']);

/** A folder that the model may see, except for its private files. Every path from the model goes through `locate`. */
export class Root {
  private constructor(
    private readonly folder: string,
    private readonly privatePaths: string[],
  ) {}

  static async open(given: string): Promise<Root> {
    const folder = await explainingFailure(`The tool's root ${given}`, () => realpath(given));
    // These are private even if they are, or link to, a place with an ordinary name.
    const known = [join(folder, '.env'), join(folder, '.longhaul'), '.env', process.env.LONGHAUL_HOME || '.longhaul'];
    const found = await Promise.all(known.map((path) => realpath(path).catch(() => [])));
    const privatePaths = found.flat().filter((path) => !contains(path, folder));
    return new Root(folder, privatePaths);
  }

  /** Where a path leads once every link is followed. It need not exist yet. */
  async locate(path: string): Promise<string> {
    if (path.includes('\0')) throw new ToolError('A path cannot hold a NUL character.');
    const asked = await this.respell(resolve(this.folder, path));
    const real = await followLinks(asked);
    if (!real) throw new ToolError(`${path} goes through a link that leads nowhere.`);
    if (!contains(this.folder, real)) {
      throw new ToolError(`${path} is outside the folder that this tool may use. Give a path inside it.`);
    }
    if (this.isPrivate(asked) || this.isPrivate(real)) {
      throw new ToolError(
        `${path} is private: files that usually hold credentials, and longhaul's own state, are off limits.`,
      );
    }
    return real;
  }

  /** Lists what `locate` allows in a folder, sorted. A linked folder is not entered, because links can loop. */
  async *walk(folder = this.folder, depth = Infinity, names?: string[]): AsyncGenerator<Entry> {
    for (const name of (names ?? (await readdir(folder))).sort()) {
      const path = join(folder, name);
      const entry = await this.entryAt(path).catch(() => undefined);
      if (!entry) continue;
      yield entry;
      if (depth > 1 && entry.stats.isDirectory() && entry.realPath === path && !BULKY_FOLDERS.has(name)) {
        // An inner folder that cannot be read counts as empty.
        yield* this.walk(path, depth - 1, await readdir(path).catch(() => []));
      }
    }
  }

  /** A model types a plain space for an unusual one, such as that in the name of a macOS screenshot. */
  private async respell(path: string): Promise<string> {
    if (!contains(this.folder, path) || path === this.folder || (await exists(path))) return path;
    const [folder, typed] = [await this.respell(dirname(path)), basename(path)];
    const names = await this.namesIn(folder).catch((): string[] => []);
    const alike = names.includes(typed) ? [typed] : names.filter((name) => asTyped(name) === asTyped(typed));
    if (alike.length <= 1) return join(folder, alike[0] ?? typed);
    const spelled = alike.map((name) => JSON.stringify(name).replace(/[^ -~]/g, escape));
    throw new ToolError(`${typed} could be ${spelled.join(' or ')}. Give one of these names exactly.`);
  }

  private async namesIn(folder: string): Promise<string[]> {
    return contains(this.folder, await realpath(folder)) ? readdir(folder) : [];
  }

  private async entryAt(path: string): Promise<Entry> {
    const realPath = await this.locate(path);
    return { path: relative(this.folder, path).replaceAll(sep, '/'), realPath, stats: await stat(realPath) };
  }

  private isPrivate(path: string): boolean {
    const inner = relative(this.folder, path).replaceAll(sep, '/');
    return isPrivatePath(inner) || this.privatePaths.some((other) => contains(other, path));
  }
}

const exists = (path: string) => lstat(path).catch(() => undefined);

/** An accent, too, can be written in two ways that look the same. */
const asTyped = (name: string) => name.normalize().replace(/\p{Zs}/gu, ' ');

const escape = (character: string) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`;

function contains(folder: string, path: string): boolean {
  const inner = relative(folder, path);
  return inner.split(sep)[0] !== '..' && !isAbsolute(inner);
}

/** Resolves the links in the part of a path that exists. Returns `undefined` if one leads nowhere or loops. */
async function followLinks(path: string): Promise<string | undefined> {
  if ((await exists(path)) || dirname(path) === path) return realpath(path).catch(() => undefined);
  const parent = await followLinks(dirname(path));
  return parent && join(parent, basename(path));
}

/** Turns an error of the operating system into a result for the model, since trying again would not change it. */
export async function explainingFailure<T>(subject: string, action: () => Promise<T>): Promise<T> {
  try {
    return await action();
  } catch (error) {
    const reason = getSystemErrorMap().get((error as NodeJS.ErrnoException).errno ?? 0)?.[1];
    throw reason ? new ToolError(`${subject}: ${reason}.`, { cause: error }) : error;
  }
}
