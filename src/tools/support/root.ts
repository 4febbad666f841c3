import type { Stats } from 'node:fs';
import { lstat, readdir, realpath, stat } from 'node:fs/promises';
import { basename, dirname, isAbsolute, join, relative, resolve, sep } from 'node:path';
import { getSystemErrorMap } from 'node:util';
import { ToolError } from '../../agent/errors.js';
import { isPrivatePath } from './private-files.js';

export interface Entry {
  /** From the root, with `/` between its parts. */
  path: string;
  realPath: string;
  stats: Stats;
}

const BULKY_FOLDERS = new Set(['.git', 'node_modules']);

/** A folder that the model may see, less its secrets. Every path from the model goes through `locate`. */
export class Root {
  private constructor(
    private readonly folder: string,
    private readonly privatePaths: string[],
  ) {}

  static async open(given: string): Promise<Root> {
    const folder = await explainingFailure(`The tool's root ${given}`, () => realpath(given));
    // These can be links to, or be, a place whose own name gives nothing away.
    const known = [join(folder, '.env'), join(folder, '.longhaul'), '.env', process.env.LONGHAUL_HOME || '.longhaul'];
    const found = await Promise.all(known.map((path) => realpath(path).catch(() => [])));
    return new Root(
      folder,
      found.flat().filter((path) => !contains(path, folder)),
    );
  }

  /** Where a path leads once every link is followed. It need not exist yet. */
  async locate(path: string): Promise<string> {
    if (path.includes('\0')) throw new ToolError('A path cannot hold a NUL character.');
    const asked = resolve(this.folder, path);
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

  /** What `locate` allows under a located folder, sorted. Linked folders are named but not entered: they can loop. */
  async *walk(folder = this.folder, depth = Infinity): AsyncGenerator<Entry> {
    for (const name of (await readdir(folder)).sort()) {
      const path = join(folder, name);
      const entry = await this.entryAt(path).catch(() => undefined);
      if (!entry) continue;
      yield entry;
      if (depth > 1 && entry.stats.isDirectory() && entry.realPath === path && !BULKY_FOLDERS.has(name)) {
        yield* this.walkIfReadable(path, depth - 1);
      }
    }
  }

  private async *walkIfReadable(folder: string, depth: number): AsyncGenerator<Entry> {
    try {
      yield* this.walk(folder, depth);
    } catch (error) {
      if (!reasonOf(error)) throw error;
    }
  }

  private async entryAt(path: string): Promise<Entry> {
    const realPath = await this.locate(path);
    return { path: relative(this.folder, path).replaceAll(sep, '/'), realPath, stats: await stat(realPath) };
  }

  private isPrivate(path: string): boolean {
    const way = relative(this.folder, path).replaceAll(sep, '/');
    return isPrivatePath(way) || this.privatePaths.some((other) => contains(other, path));
  }
}

function contains(folder: string, path: string): boolean {
  const way = relative(folder, path);
  return way.split(sep)[0] !== '..' && !isAbsolute(way);
}

/** The real path of the part that exists, then the rest. Nothing if a link on the way dangles or loops. */
async function followLinks(path: string): Promise<string | undefined> {
  const exists = await lstat(path).catch(() => undefined);
  if (exists || dirname(path) === path) return realpath(path).catch(() => undefined);
  const parent = await followLinks(dirname(path));
  return parent && join(parent, basename(path));
}

/** Turns the system's refusal into a result for the model, since trying again would not change it. */
export async function explainingFailure<T>(subject: string, action: () => Promise<T>): Promise<T> {
  try {
    return await action();
  } catch (error) {
    const reason = reasonOf(error);
    throw reason ? new ToolError(`${subject}: ${reason}.`, { cause: error }) : error;
  }
}

const reasonOf = (error: unknown) => getSystemErrorMap().get((error as NodeJS.ErrnoException).errno ?? 0)?.[1];
