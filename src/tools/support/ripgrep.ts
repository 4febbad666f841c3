import { execFile } from 'node:child_process';
import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join, posix, sep } from 'node:path';
import { ToolError } from '../../agent/errors.js';
import { head } from '../../common/text.js';
import { MAX_TEXT_BYTES, readWholeText } from './whole-text.js';

const MAX_OUTPUT_BYTES = 64_000_000;
const LISTING = ['--null', '--hidden', '--no-ignore', '--no-follow', `--max-filesize=${MAX_TEXT_BYTES}`];
const SKIPPED = ['--glob=!.git', '--glob=!.longhaul'];

/** Runs ripgrep in one folder. Text from the model must be joined to its option by `=`, or follow `--`. */
export class Ripgrep {
  constructor(
    private readonly folder: string,
    private readonly signal: AbortSignal,
  ) {}

  async run(args: string[], input = ''): Promise<string> {
    const { rgPath } = await import('@vscode/ripgrep').catch((cause: unknown) => {
      throw new ToolError('ripgrep is missing. Install longhaul with its optional dependencies.', { cause });
    });
    const options = { cwd: this.folder, signal: this.signal, env: {}, maxBuffer: MAX_OUTPUT_BYTES };
    return new Promise((resolve, reject) => {
      const quiet = ['--no-config', '--no-messages', '--no-ignore-messages'];
      const child = execFile(rgPath, [...quiet, ...args], options, (error, stdout, stderr) => {
        // Code 1 means no match. Code 2 without a message means that some file could not be read.
        if (!error || error.code === 1 || (error.code === 2 && !stderr)) return resolve(stdout);
        if (error.code !== 2) return reject(error as Error);
        // After its first paragraph, the message suggests options that the model cannot pass.
        const reason = head(stderr.replace(/\n\n[^]*/, '').trim(), 1000);
        reject(new ToolError(`The pattern or the glob is not valid. ${reason}`));
      });
      // It stops reading once it has enough matches.
      child.stdin?.on('error', () => undefined).end(input);
    });
  }

  /** The sorted paths of the files under `start` that have a match, fit the glob and are not ignored. Nothing if no file fits the glob. */
  async findFiles(matching: string[], start: string, glob?: string): Promise<string[] | undefined> {
    const scratch = await mkdtemp(join(tmpdir(), 'longhaul-search-'));
    try {
      const rules = join(scratch, 'ignore');
      await writeFile(rules, await this.readIgnoreRules());
      const found = await this.list([`--ignore-file=${rules}`, '--files-with-matches', ...matching], start);
      if (!glob) return found;
      // A glob overrides ripgrep's ignore rules, so it gets a listing of its own.
      const globs = anchor(glob, start).map((each) => `--glob=${each}`);
      const fitting = new Set(await this.list([`--ignore-file=${rules}`, '--files', ...globs], start));
      if (fitting.size === 0) return undefined;
      return found.filter((path) => fitting.has(path));
    } finally {
      await rm(scratch, { recursive: true, force: true });
    }
  }

  private async list(args: string[], start: string): Promise<string[]> {
    const paths = (await this.run([...LISTING, ...args, ...SKIPPED, '--', start])).split('\0').slice(0, -1);
    return paths.map((path) => posix.normalize(path.replaceAll(sep, '/'))).sort();
  }

  /**
   * Joins the folder's .gitignore files into one. By itself ripgrep would open one that is a pipe or a link, and would
   * read either all of those above the place where it starts, or none.
   */
  private async readIgnoreRules(): Promise<string> {
    const paths = await this.list(['--files', '--glob=.gitignore', '--glob=!node_modules'], '.');
    const rules: string[] = [];
    // The rules of an inner folder come later, and so they win.
    for (const path of paths.filter((each) => !each.includes('\n')).sort((a, b) => a.length - b.length)) {
      this.signal.throwIfAborted();
      const file = await readWholeText(join(this.folder, path), path).catch(() => undefined);
      const folder = `/${escapeGlob(path.slice(0, -'.gitignore'.length))}`;
      for (const line of file?.text.split(/\r?\n/) ?? []) {
        const [, not, rule] = /^(?!#)(!?)(.*)$/.exec(line) ?? [];
        if (rule?.trim()) rules.push(not + folder + (/\/\S/.test(rule) ? rule.replace(/^\//, '') : `**/${rule}`));
      }
    }
    return rules.join('\n');
  }
}

const escapeGlob = (path: string) => path.replace(/[\\*?[\]{}]/g, '\\$&');

/** ripgrep reads a glob with a folder in it from the root, while a model may as well mean it from `start`. */
function anchor(glob: string, start: string): string[] {
  const not = glob.startsWith('!') ? '!' : '';
  const pattern = glob.slice(not.length);
  const files = pattern.replace(/\/$/, '/**');
  if (!/\/./.test(pattern)) return [`${not}**/${files}`];
  return ['.', start].map((folder) => not + posix.join('/', escapeGlob(folder), files));
}
