import { lstatSync, statSync } from 'node:fs';
import { homedir } from 'node:os';
import { dirname, join, relative, resolve } from 'node:path';
import { LRUCache } from 'lru-cache';
import type { Sandbox } from './options.js';
import { ifReadable, isWithin, linksOnTheWay, realPath } from './paths.js';
import { findToolchain, type Toolchain } from './toolchain.js';

const toolchains = new LRUCache<string, Toolchain>({ max: 64 });
const realPaths = (paths: string[]) => paths.flatMap((path) => realPath(path) ?? []);

export interface FileSystem {
  /** For bubblewrap. */
  args: string[];
  env: Toolchain['env'];
  /** Whether a command lacks this real path of the host's, and `readOnly` would give it. */
  canOpen: (path: string) => boolean;
}

/** Builds a command's file system from nothing. */
export function buildFileSystem(sandbox: Sandbox, searchPath: string): FileSystem {
  const { paths = [], programs = [], copies = [] } = sandbox.dependencies ?? {};
  const closed = realPaths([homedir(), process.cwd()]);
  const key = [searchPath, ...closed, ...programs].join('\0');
  const toolchain = toolchains.get(key) ?? findToolchain(searchPath, closed, programs);
  toolchains.set(key, toolchain);

  const readOnly = [...paths, ...(sandbox.readOnly ?? [])].map((path) => resolve(path)).filter(realPath);
  const [chosen, hidden] = [realPaths(readOnly), realPaths([...sandbox.hidden, ...toolchain.secrets])];
  const unreachable = [...hidden, ...sandbox.mounts.map(({ to }) => to)];
  const isReachable = (path: string) => !unreachable.some((folder) => isWithin(path, folder));
  const shown = [...toolchain.paths, ...chosen].filter(isReachable);
  const covered = [...hidden, ...closed.filter((path) => !chosen.some((folder) => isWithin(path, folder)))];

  // A folder comes before what is in it, and needs a mount only where it differs from the folder around it.
  const layers = new Map<string, boolean>();
  const isShown = (path: string) => [...layers].findLast(([folder]) => isWithin(path, folder))?.[1] ?? false;
  const copied = new Map(copies.filter(({ to }) => !shown.includes(to)).map(({ from, to }) => [to, from]));
  for (const path of [...shown, ...covered, ...copied.keys()].sort()) {
    const show = !covered.includes(path);
    if (show !== isShown(path)) layers.set(path, show);
  }
  const links = [...new Map([...toolchain.links, ...readOnly.flatMap(linksOnTheWay)])].filter(
    ([link]) => !/^\/tmp(\/[^/]+)?$/.test(link) && isReachable(link) && !isShown(link),
  );

  // Bubblewrap follows links as it makes mount points. These empty folders keep it out of the writable scratch folder.
  const places = [...layers.keys(), ...links.map(([link]) => link), ...sandbox.mounts.map(({ to }) => to)];
  const empty = [...new Set(places.flatMap((path) => /^\/tmp\/[^/]+(?=\/)/.exec(path) ?? []))];
  const writable = [{ from: sandbox.scratch, to: '/tmp' }, ...sandbox.mounts];
  for (const place of [...empty, ...places]) refuseLinks(place, writable);

  const args = ['--dev', '/dev', '--tmpfs', '/dev/shm', '--proc', '/proc', '--bind', sandbox.scratch, '/tmp'];
  for (const path of empty) args.push('--tmpfs', path);
  const remounted = empty.filter((path) => !places.includes(path));
  for (const [path, show] of layers) {
    if (show) args.push('--ro-bind-try', copied.get(path) ?? path, path);
    else if (!statSync(path).isDirectory()) args.push('--dev-bind', '/dev/null', path);
    else {
      args.push('--tmpfs', path);
      if (!sandbox.mounts.some(({ to }) => isWithin(path, to))) remounted.push(path);
    }
  }
  for (const [link, target] of links) args.push('--symlink', target, link);
  for (const { from, to } of sandbox.mounts) args.push('--bind', from, to);
  // Root may write to the kernel's settings in /proc even without capabilities.
  for (const path of [...remounted, '/proc', '/dev', '/']) args.push('--remount-ro', path);
  const canOpen = (path: string) =>
    !isShown(path) && isReachable(path) && !closed.some((folder) => isWithin(folder, path));
  return { args: [...args, '--chdir', sandbox.cwd], env: toolchain.env, canOpen };
}

function refuseLinks(place: string, writable: Sandbox['mounts']): void {
  const mount = writable.findLast(({ to }) => place !== to && isWithin(place, to));
  for (let path = place; mount && path !== mount.to; path = dirname(path)) {
    const onHost = join(mount.from, relative(mount.to, path));
    if (ifReadable(() => lstatSync(onHost))?.isSymbolicLink())
      throw new Error(`The sandbox cannot mount ${place}, because ${onHost} is a link. Remove that link.`);
  }
}
