/** Git in the user's own repository, with the user's own settings. */
import { homedir } from 'node:os';
import { resolve } from 'node:path';
import { type Options, run } from './programs.js';

/** The repository is read whoever owns it, so none of its monitors and hooks may run. */
const SETTINGS = ['safe.directory=*', 'core.fsmonitor=false', 'core.hooksPath=/dev/null'];

export const toArguments = (settings: string[]): string[] => settings.flatMap((setting) => ['-c', setting]);

export class UsersGit {
  constructor(
    readonly folder: string,
    private readonly signal?: AbortSignal,
  ) {}

  run(args: string[], options: Options = {}): Promise<Buffer> {
    const {
      HOME = homedir(),
      XDG_CONFIG_HOME,
      GIT_CONFIG_GLOBAL,
      GIT_CONFIG_SYSTEM,
      GIT_CONFIG_NOSYSTEM,
    } = process.env;
    const own = { HOME, XDG_CONFIG_HOME, GIT_CONFIG_GLOBAL, GIT_CONFIG_SYSTEM, GIT_CONFIG_NOSYSTEM };
    const env = { ...own, GIT_OPTIONAL_LOCKS: '0', GIT_NO_LAZY_FETCH: '1', ...options.env };
    return run('git', [...toArguments(SETTINGS), ...args], { cwd: this.folder, signal: this.signal, ...options, env });
  }

  /** Outside a repository this fails, and there is nothing to know. */
  ask(args: string[], options?: Options): Promise<Buffer> {
    return this.run(args, { tolerate: 1, ...options }).catch(() => Buffer.of());
  }

  async askLine(args: string[]): Promise<string> {
    return (await this.ask(args)).toString().replace(/\n$/, '');
  }

  /** Where git keeps these of its own files. */
  async locate(...names: string[]): Promise<string[]> {
    const lines = await this.askLine(['rev-parse', ...names.flatMap((name) => ['--git-path', name])]);
    return lines.split('\n').map((path) => resolve(this.folder, path));
  }

  /** The settings whose names match, each with the value that holds. */
  async readSettings(pattern: string): Promise<Map<string, string>> {
    const entries = (await this.ask(['config', '-z', '--get-regexp', pattern])).toString().split('\0').slice(0, -1);
    return new Map(
      entries
        .map((entry) => /^(.*)(?:\n([^]*))?/.exec(entry) ?? [])
        .map(([, name = '', value]) => [name, value ?? 'true']),
    );
  }
}
