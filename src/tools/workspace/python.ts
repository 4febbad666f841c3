/** Finds a project's virtual environments and their interpreters, which need not be on PATH. */
import { createHash } from 'node:crypto';
import { existsSync, readFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { basename, join } from 'node:path';
import type { Dependencies } from '../sandbox/options.js';
import { ifReadable, listFolder, realPath } from '../sandbox/paths.js';

const USUAL_NAMES = ['.venv', 'venv', 'env'];

/** `root` is that of the monorepo which the folder is in. */
export function findPython(source: string, root?: string): Required<Omit<Dependencies, 'copies'>> {
  const inner = listFolder(source).flatMap((entry) => (entry.isDirectory() ? join(source, entry.name) : []));
  const projects = [source, ...inner, ...(root ? [root] : [])];
  const poetry = findPoetryEnvironments(projects);
  const environments = [
    ...inner,
    ...projects.flatMap((folder) => USUAL_NAMES.map((name) => join(folder, name))),
    ...poetry.paths,
  ].filter((path) => existsSync(join(path, 'pyvenv.cfg')));
  return {
    paths: [...environments, ...poetry.paths].flatMap((path) => realPath(path) ?? []),
    programs: [...new Set(environments.flatMap(findInterpreters))],
    env: poetry.env,
  };
}

/** A stranger's repository may name any program here, so only a Python counts. */
function findInterpreters(environment: string): string[] {
  const settings = ifReadable(() => readFileSync(join(environment, 'pyvenv.cfg'), 'utf8')) ?? '';
  const home = /^home *= *(\/.*?)\s*$/m.exec(settings)?.[1];
  const candidates = [join(environment, 'bin/python'), ...(home ? [join(home, 'python3')] : [])];
  return candidates.filter((path) => /^(python|pypy)/.test(basename(realPath(path) ?? '')));
}

/** Poetry keeps them all in one folder, and has a hash of the project's path in each name. */
function findPoetryEnvironments(projects: string[]): { paths: string[]; env: Record<string, string> } {
  const { POETRY_VIRTUALENVS_PATH, POETRY_CACHE_DIR, XDG_CACHE_HOME = join(homedir(), '.cache') } = process.env;
  const folder = POETRY_VIRTUALENVS_PATH ?? join(POETRY_CACHE_DIR ?? join(XDG_CACHE_HOME, 'pypoetry'), 'virtualenvs');
  const hashes = projects.map((path) => createHash('sha256').update(path).digest('base64url').slice(0, 8));
  const own = listFolder(folder).filter(({ name }) => hashes.some((hash) => name.includes(`-${hash}-py`)));
  if (own.length === 0) return { paths: [], env: {} };
  // That file says which of a project's environments is in use.
  const paths = [...own.map(({ name }) => name), 'envs.toml'].map((name) => join(folder, name));
  return { paths, env: { POETRY_VIRTUALENVS_PATH: folder } };
}
