/** Finds the other packages of a monorepo. Only those that a manifest names count, since other folders may be anybody's. */
import { existsSync, readFileSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { parse as parseToml } from 'smol-toml';
import { glob } from 'tinyglobby';
import { parse as parseYaml } from 'yaml';
import { ifReadable, isWithin, realPath } from '../sandbox/paths.js';

const MANIFESTS = ['package.json', 'Cargo.toml', 'go.mod', 'pyproject.toml'];

const dig = (value: unknown, path: string) => path.split('.').reduce((inner, key) => Object(inner)[key], value);

/** By the file at a monorepo's root, the patterns of its members. */
const MEMBERS: Record<string, (text: string) => unknown> = {
  'package.json': (text) => dig(JSON.parse(text), 'workspaces.packages') ?? dig(JSON.parse(text), 'workspaces'),
  'pnpm-workspace.yaml': (text) => dig(parseYaml(text), 'packages'),
  'Cargo.toml': (text) => dig(parseToml(text), 'workspace.members'),
  'pyproject.toml': (text) => dig(parseToml(text), 'tool.uv.workspace.members'),
  'go.work': (text) => text.match(/(?<=^\s*(use\s+)?)\.\/\S+/gm),
};

const read = (folder: string, name: string) =>
  ifReadable(() => readFileSync(join(folder, name), 'utf8').replace(/^\uFEFF/, ''));
const isPackage = (folder: string) => MANIFESTS.some((name) => existsSync(join(folder, name)));

/** `top` is that of the folder's repository, if it has one. Nothing above it is looked at. */
export async function findMonorepo(
  source: string,
  top?: string,
): Promise<{ root: string; members: string[] } | undefined> {
  if (!isPackage(source)) return undefined;
  for (let root = source; root !== (top ?? '/') && root !== '/';) {
    root = dirname(root);
    const members = await listMembers(root);
    if (members.includes(source)) return { root, members: followPaths(members, root) };
  }
  const members = top ? followPaths([source], top) : [];
  return top && members.length > 1 ? { root: top, members } : undefined;
}

async function listMembers(root: string): Promise<string[]> {
  const patterns = Object.entries(MEMBERS).flatMap(([name, find]) => {
    const found = ifReadable(() => find(read(root, name) ?? ''));
    return Array.isArray(found) ? found.map(String) : [];
  });
  const options = { cwd: root, onlyDirectories: true, expandDirectories: false, followSymbolicLinks: false };
  const folders = await glob(patterns, { ...options, ignore: ['**/node_modules/**'] });
  return folders.map((folder) => resolve(root, folder)).filter((folder) => isInside(folder, root) && isPackage(folder));
}

/** Adds the packages that these depend on by a path, as in `file:../util` or `replace lib => ../lib`. */
function followPaths(packages: string[], root: string): string[] {
  const found = new Set(packages);
  for (const folder of found) {
    const paths = MANIFESTS.flatMap((name) => read(folder, name)?.match(/\.\.(\/[\w.@-]+)+/g) ?? []);
    for (const path of paths.map((each) => resolve(folder, each)))
      if (isInside(path, root) && isPackage(path)) found.add(path);
  }
  return [...found];
}

const isInside = (folder: string, root: string) =>
  folder !== root && isWithin(folder, root) && realPath(folder) === folder;
