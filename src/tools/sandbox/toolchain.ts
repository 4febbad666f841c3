// Finds what the programs on PATH need to read. Only named parts of an installation are opened, since logins lie beside them.
import { existsSync, statSync } from 'node:fs';
import { homedir } from 'node:os';
import { basename, dirname, isAbsolute, join } from 'node:path';
import { isPrivatePath } from '../support/private-files.js';
import { isWithin, linksOnTheWay, listFolder, realPath } from './paths.js';

const words = (text: string) => text.trim().split(/\s+/);

const SYSTEM = words('/bin /sbin /lib /lib32 /lib64 /usr/bin /usr/local/bin');
const ETC = words(`
  alternatives ld.so.cache passwd group nsswitch.conf hosts localtime os-release protocols services mime.types fonts
  ssl/certs ssl/cert.pem ssl/openssl.cnf pki/tls/certs pki/tls/cert.pem pki/ca-trust ca-certificates crypto-policies`);
/** Debian keeps parts of these languages in /etc. */
const ETC_LANGUAGES = /^(java(-.*)?|perl|php|R|ld-musl-.*)$/;

const BESIDE_BIN = words('bin sbin lib lib32 lib64 libexec include pyvenv.cfg');
/** An installation that has the first of these names also needs the others. */
const LAYOUTS = [
  'shims versions version installs plugins pyenv.d rbenv.d', // pyenv, rbenv, asdf and mise
  'conda-meta ssl x86_64-conda-linux-gnu aarch64-conda-linux-gnu',
  'Cellar opt etc/ca-certificates etc/openssl@3/cert.pem', // Homebrew
  'pkg/tool pkg src go.env VERSION', // Go
  'lib/modules conf/security conf/logging.properties jmods release', // Java
  'bin/volta-shim tools layout.v3 layout.v4',
].map(words);

export interface Toolchain {
  /** Real paths. */
  paths: Set<string>;
  /** The links that lead to them, with their targets. */
  links: Map<string, string>;
  /** Credentials that lie among the programs. */
  secrets: Set<string>;
  /** Tells version managers where they live, since HOME is another folder inside. */
  env: Record<string, string>;
}

/** `closed` holds the real paths of folders that are never opened whole: the home folder and the project. */
export function findToolchain(searchPath: string, closed: string[], programs: string[] = []): Toolchain {
  const found: Toolchain = { paths: new Set(), links: new Map(), secrets: new Set(), env: {} };
  const searched = new Set<string>();
  const isOpen = (path: string) => [...found.paths].some((folder) => isWithin(path, folder));

  function open(path: string): string | undefined {
    const real = realPath(path);
    if (!real || real === '/tmp' || closed.some((folder) => isWithin(folder, real))) return undefined;
    for (const [link, target] of linksOnTheWay(path)) found.links.set(link, target);
    if (isOpen(real)) return real;
    // Nix's programs refer to each other all over the store, which every user may read.
    found.paths.add(isWithin(real, '/nix/store') ? '/nix/store' : real);
    return real;
  }

  function openInstallation(root: string): void {
    const layouts = LAYOUTS.filter(([mark = '']) => existsSync(join(root, mark)));
    // In these folders, `share` holds the user's own data.
    const isPersonal = closed.includes(root) || basename(root) === '.local';
    for (const name of [...BESIDE_BIN, ...(isPersonal ? [] : ['share', ...layouts.flat()])]) open(join(root, name));
    if (existsSync(join(root, 'bin/volta-shim'))) found.env.VOLTA_HOME = root;
    if (basename(root) === '.asdf') found.env.ASDF_DATA_DIR = root;
    if (existsSync(join(root, 'bin/rustup'))) {
      const rustup = open(process.env.RUSTUP_HOME ?? join(homedir(), '.rustup'));
      if (rustup) found.env.RUSTUP_HOME = rustup;
    }
  }

  function openPrograms(path: string): void {
    const folder = open(path);
    if (!folder || searched.has(folder)) return;
    searched.add(folder);
    if (/^(s?bin|shims)$/.test(basename(folder))) openInstallation(dirname(folder));
    for (const entry of listFolder(folder)) {
      const file = join(folder, entry.name);
      if (entry.isSymbolicLink()) openProgram(file);
      else if (entry.isSocket() || isPrivatePath(join(basename(folder), entry.name))) found.secrets.add(file);
    }
  }

  function openProgram(path: string): void {
    const file = realPath(path);
    if (!file || !isProgram(file)) return;
    const [modules] = /^.*?\/node_modules(?=\/)/.exec(file) ?? [];
    if (modules) {
      open(modules);
      // Bundlers keep built code here, with the project's variables filled in.
      found.secrets.add(join(modules, '.cache')).add(join(modules, 'npm/npmrc'));
    } else if (basename(dirname(file)) === 'bin' || isWithin(dirname(dirname(file)), '/opt')) {
      openPrograms(dirname(file));
    }
    open(path);
  }

  const languages = listFolder('/etc').flatMap(({ name }) => (ETC_LANGUAGES.test(name) ? [name] : []));
  for (const name of [...ETC, ...languages]) open(join('/etc', name));
  openInstallation('/usr');
  for (const path of SYSTEM) open(path);
  for (const path of searchPath.split(':')) if (isAbsolute(path)) openPrograms(path);
  for (const program of [process.execPath, ...programs]) openProgram(program);
  return found;
}

function isProgram(path: string): boolean {
  const stats = statSync(path, { throwIfNoEntry: false });
  return !!stats?.isFile() && (stats.mode & 0o111) !== 0;
}
