/** What a workspace takes over from the repository that its folder is in. */
import { readFile } from 'node:fs/promises';
import { homedir } from 'node:os';
import { join, resolve } from 'node:path';
import { DEPENDENCIES } from './absent.js';
import { splitPaths } from './programs.js';
import { UsersGit } from './users-git.js';

export interface Repository {
  /** The repository's top folder, unless the folder is no part of one. */
  top?: string;
  /** The folder's path in the repository. */
  prefix: string;
  tracked: string[];
  /** The files that are tracked although a rule ignores them. */
  forced: string[];
  /** The files and the whole folders that the user's git ignores. A folder ends in a slash. */
  ignored: string[];
  /** The rules from outside the folder that ignore files in it, as lines of a `.gitignore` at its top. */
  rules: string[];
}

export async function readRepository(source: string, signal?: AbortSignal): Promise<Repository> {
  const git = new UsersGit(source, signal);
  const askLine = (args: string[]) => git.askLine(args);
  const list = async (...args: string[]) => splitPaths(await git.ask(['ls-files', '-z', ...args]));
  const { HOME = homedir(), XDG_CONFIG_HOME } = process.env;

  const top = await askLine(['rev-parse', '--show-toplevel']);
  const prefix = await askLine(['rev-parse', '--show-prefix']);
  const tracked = await list('--cached');
  const onlyIgnored = ['--ignored', '--exclude-standard'];
  const forced = await list('--cached', ...onlyIgnored, ...DEPENDENCIES.map((rule) => `--exclude=${rule}`));
  const chosen = await askLine(['config', '--path', 'core.excludesFile']);
  const global = resolve(top || source, chosen || join(XDG_CONFIG_HOME || join(HOME, '.config'), 'git/ignore'));
  // A folder that its repository ignores as a whole is no part of it.
  if (!top || (prefix && (await askLine(['check-ignore', '.'])))) {
    return { prefix, tracked, forced, ignored: [], rules: await readRules(global, []) };
  }
  const ignored = await list('--others', '--directory', ...onlyIgnored);
  const folders = prefix.split('/').slice(0, -1);
  const exclude = resolve(source, await askLine(['rev-parse', '--git-path', 'info/exclude']));
  const rules = await Promise.all([
    ...[global, exclude].map((file) => readRules(file, folders)),
    ...folders.map((_, depth) => readRules(join(top, ...folders.slice(0, depth), '.gitignore'), folders.slice(depth))),
  ]);
  return { top, prefix, tracked, forced, ignored, rules: rules.flat() };
}

/** A file's rules as they apply so many `folders` further down. */
async function readRules(file: string, folders: string[]): Promise<string[]> {
  const lines = (await readFile(file, 'utf8').catch(() => '')).replace(/^\uFEFF/, '').split(/\r?\n/);
  return lines.flatMap((line) => {
    const [, negation = '', pattern = ''] = /^(?!#)(!?)(.+)/.exec(line) ?? [];
    // A pattern with no slash before its end holds at every depth.
    if (!/\/./.test(pattern)) return pattern ? line : [];
    const names = pattern.replace(/^\//, '').split('/');
    for (const folder of folders) {
      if (names[0] === '**') break;
      if (![folder, '*'].includes(names.shift() ?? '')) return [];
    }
    return names[0] ? `${negation}/${names.join('/')}` : [];
  });
}
