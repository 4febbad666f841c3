/**
 * Package managers keep what they have downloaded in the home folder, and a command has another home. So the caches are
 * opened for reading and linked into that, where new downloads can go beside them. Their settings and logins stay out.
 */
import { existsSync, readFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { dirname, join, relative, resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { parse, stringify } from 'smol-toml';
import { isOnline, type SandboxOptions } from './options.js';
import { ifReadable, isWithin } from './paths.js';

export interface Caches {
  readOnly: string[];
  hidden: string[];
  env: Record<string, string>;
  /** Lines of shell that fill the command's home. They run inside, since a command may have left links there. */
  setUp: string[];
}

const HAS_LOGIN = /:\/\/[^/]*@|\?/;

const quote = (text: string) => `'${text.replaceAll("'", `'\\''`)}'`;
const inHome = (path: string) => `~/${quote(path)}`;

export function findCaches(options: SandboxOptions): Caches {
  const caches: Caches = { readOnly: [], hidden: [], env: {}, setUp: [] };
  const [{ env }, home] = [process, homedir()];

  /** Links each entry of the folders that the `patterns` name. */
  function mirror(from: string, to: string, patterns: string, more = ''): void {
    if (!existsSync(from)) return;
    const link = `mkdir -p ${inHome(to)}/"$each" && ln -s ${quote(from)}/"$each"/* ${inHome(to)}/"$each"`;
    caches.readOnly.push(from);
    caches.setUp.push(
      `[ -e ${inHome(to)} ] || (cd ${quote(from)} && for each in ${patterns}; do ${link}; done; ${more})`,
    );
  }

  const corepack = env.COREPACK_HOME ?? join(env.XDG_CACHE_HOME ?? join(home, '.cache'), 'node/corepack');
  mirror(corepack, '.cache/node/corepack', 'v1/*', 'cp lastKnownGood.json ~/.cache/node/corepack');
  const pnpm = env.PNPM_HOME ?? join(env.XDG_DATA_HOME ?? join(home, '.local/share'), 'pnpm');
  mirror(join(pnpm, '.tools'), '.local/share/pnpm/.tools', '*');
  // A project's `.pnp.cjs` names these by their own paths.
  caches.readOnly.push(join(home, '.yarn/berry/cache'));

  const cargo = env.CARGO_HOME ?? join(home, '.cargo');
  mirror(join(cargo, 'registry'), '.cargo/registry', 'index cache/* src/*');
  mirror(join(cargo, 'git'), '.cargo/git', 'db checkouts');
  const sources = readCargoSources(join(cargo, 'config.toml'));
  if (sources)
    caches.setUp.push(
      `[ -e ~/.cargo/config.toml ] || { mkdir -p ~/.cargo; printf %s ${quote(sources)} > ~/.cargo/config.toml; }`,
    );

  const go = env.GOMODCACHE ?? join(env.GOPATH?.split(':')[0] ?? join(home, 'go'), 'pkg/mod');
  if (existsSync(go)) {
    caches.readOnly.push(go);
    // These are clones, whose settings may hold a login.
    caches.hidden.push(join(go, 'cache/vcs'));
    // Go cannot add to a cache of links, but it can take a cache for a proxy.
    const proxies = `${pathToFileURL(join(go, 'cache/download')).href},https://proxy.golang.org,direct`;
    Object.assign(caches.env, isOnline(options) ? { GOPROXY: proxies } : { GOMODCACHE: go });
  }
  if (!isOnline(options)) Object.assign(caches.env, { CARGO_NET_OFFLINE: 'true', GOPROXY: 'off', UV_OFFLINE: '1' });

  for (const path of (options.readOnly ?? []).map((each) => resolve(each))) {
    const inner = relative(home, path);
    if (!inner || !isWithin(path, home)) continue;
    caches.setUp.push(
      `[ -e ${inHome(inner)} ] || { mkdir -p ${inHome(dirname(inner))} && ln -s ${quote(path)} ${inHome(inner)}; }`,
    );
  }
  return caches;
}

/** Cargo names its cache after the registry, so it must know of a mirror. The same file may hold tokens. */
function readCargoSources(file: string): string | undefined {
  const config = ifReadable(() => parse(readFileSync(file, 'utf8')));
  const pick = (table: unknown, keys: string[]) =>
    Object.fromEntries(
      Object.entries(Object(table)).map(([name, fields]) => [
        name,
        Object.fromEntries(
          Object.entries(Object(fields)).filter(([key, value]) => keys.includes(key) && !HAS_LOGIN.test(String(value))),
        ),
      ]),
    );
  if (!config?.source && !config?.registries) return undefined;
  const source = pick(config.source, ['replace-with', 'registry', 'local-registry', 'directory']);
  return stringify({ source, registries: pick(config.registries, ['index']) });
}
