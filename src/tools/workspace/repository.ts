/** What a workspace takes over from the repository that its folder is in. */
import { existsSync } from 'node:fs';
import { mkdir, readFile, rm, writeFile } from 'node:fs/promises';
import { homedir } from 'node:os';
import { join, resolve } from 'node:path';
import { DEPENDENCIES } from './absent.js';
import { onDisk, type Options, run, splitPaths } from './programs.js';
import type { Snapshots } from './snapshots.js';

/** The user's own repository is trusted, whoever owns its folder. */
const TRUSTING = ['-c', 'safe.directory=*', '-c', 'core.fsmonitor=false'];

export interface Repository {
  isTop: boolean;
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
  // Outside a repository these fail, and there is nothing to know.
  const ask = (args: string[], env?: Options['env']) =>
    run('git', [...TRUSTING, ...args], { cwd: source, env, signal, tolerate: 1 }).catch(() => Buffer.of());
  const askLine = async (args: string[], env?: Options['env']) => (await ask(args, env)).toString().replace(/\n$/, '');
  // The user's own settings may name more that is ignored.
  const { HOME = homedir(), XDG_CONFIG_HOME, GIT_CONFIG_GLOBAL, GIT_CONFIG_SYSTEM, GIT_CONFIG_NOSYSTEM } = process.env;
  const asUser = { HOME, XDG_CONFIG_HOME, GIT_CONFIG_GLOBAL, GIT_CONFIG_SYSTEM, GIT_CONFIG_NOSYSTEM };
  const list = async (...args: string[]) => splitPaths(await ask(['ls-files', '-z', ...args], asUser));

  const top = await askLine(['rev-parse', '--show-toplevel']);
  const prefix = await askLine(['rev-parse', '--show-prefix']);
  const tracked = await list('--cached');
  const onlyIgnored = ['--ignored', '--exclude-standard'];
  const forced = await list('--cached', ...onlyIgnored, ...DEPENDENCIES.map((rule) => `--exclude=${rule}`));
  const chosen = await askLine(['config', '--path', 'core.excludesFile'], asUser);
  const global = resolve(top || source, chosen || join(XDG_CONFIG_HOME || join(HOME, '.config'), 'git/ignore'));
  // A folder that its repository ignores as a whole is no part of it.
  if (!top || (prefix && (await askLine(['check-ignore', '.'], asUser)))) {
    return { isTop: false, prefix, tracked, forced, ignored: [], rules: await readRules(global, []) };
  }
  const ignored = await list('--others', '--directory', ...onlyIgnored);
  const folders = prefix.split('/').slice(0, -1);
  const exclude = resolve(source, await askLine(['rev-parse', '--git-path', 'info/exclude']));
  const rules = await Promise.all([
    ...[global, exclude].map((file) => readRules(file, folders)),
    ...folders.map((_, depth) => readRules(join(top, ...folders.slice(0, depth), '.gitignore'), folders.slice(depth))),
  ]);
  return { isTop: top === source, prefix, tracked, forced, ignored, rules: rules.flat() };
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

/** A clone has the history, but no hooks, and none of the settings and stashes, which may hold tokens. */
export async function cloneRepository(
  source: string,
  rules: string[],
  snapshots: Snapshots,
  signal: AbortSignal,
): Promise<void> {
  const { files, repository } = snapshots;
  const withRemotes = ['--config', 'remote.origin.fetch=+refs/remotes/*:refs/remotes/*'];
  const clone = ['clone', '--quiet', '--bare', '--shared', '--template=', ...withRemotes, '--', source, repository];
  await run('git', [...TRUSTING, ...clone], { signal });
  const env = { GIT_DIR: repository, GIT_WORK_TREE: files };
  const git = (args: string[], paths?: string[]) => run('git', args, { cwd: files, env, paths, signal });
  await git(['config', '--remove-section', 'remote.origin']);
  await git(['config', 'core.bare', 'false']);
  // A rollback or a fork may go back to any commit, so `git gc` must not prune it.
  await git(['config', 'extensions.preciousObjects', 'true']);
  // Only the objects of that history are copied. The others include files that were staged by mistake.
  const input = await git(['rev-list', '--all', '--objects', '--no-object-names', '--missing=allow-any']);
  const pack = ['pack-objects', '--quiet', '--window=0', '--delta-base-offset', join(repository, 'objects/pack/pack')];
  await run('git', pack, { env, input, signal });
  await rm(join(repository, 'objects/info/alternates'), { force: true });
  await mkdir(join(repository, 'info'), { recursive: true });
  await writeFile(join(repository, 'info/exclude'), rules.join('\n'));
  await git(['reset', '--quiet']);
  // The copy's `git status` must not take the files that were left out for deletions.
  const leftOut = splitPaths(await git(['ls-files', '-z', '--deleted'])).filter((path) =>
    existsSync(onDisk(source, path)),
  );
  await git(['update-index', '-z', '--skip-worktree', '--stdin'], leftOut);
}
