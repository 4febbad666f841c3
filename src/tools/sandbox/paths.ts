import { readdirSync, readlinkSync, realpathSync } from 'node:fs';
import { dirname, isAbsolute, join } from 'node:path';

export const isWithin = (path: string, folder: string): boolean =>
  path === folder || path.startsWith(folder === '/' ? folder : `${folder}/`);

/** What is missing or closed to the worker is simply not there for a command. */
export function ifReadable<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch {
    return undefined;
  }
}

export const realPath = (path: string) => ifReadable(() => realpathSync.native(path));
export const listFolder = (path: string) => ifReadable(() => readdirSync(path, { withFileTypes: true })) ?? [];

/** Lists the links on the way to a path that exists, each with its target. */
export function linksOnTheWay(path: string): [link: string, target: string][] {
  const links: [string, string][] = [];
  const names = path.split('/');
  let reached = '/';
  for (let name = names.shift(); name !== undefined; name = names.shift()) {
    reached = join(reached, name);
    const target = ifReadable(() => readlinkSync(reached));
    if (target === undefined) continue;
    links.push([reached, target]);
    names.unshift(...target.split('/'));
    reached = isAbsolute(target) ? '/' : dirname(reached);
  }
  return links;
}
