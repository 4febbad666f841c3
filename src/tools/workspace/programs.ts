/** The programs that work on a workspace from outside its sandbox. */
import { execFile } from 'node:child_process';
import { setTimeout as sleep } from 'node:timers/promises';

export interface Options {
  cwd?: string;
  env?: Record<string, string | undefined>;
  input?: Buffer;
  /** Written as the input, with a NUL after each. */
  paths?: string[];
  signal?: AbortSignal;
  /** An exit code besides 0 that is no failure. */
  tolerate?: number;
}

/** None of the user's own git settings apply, so none can run a program that the copy names. */
const ENV = { GIT_CONFIG_GLOBAL: '/dev/null', GIT_CONFIG_NOSYSTEM: '1', GIT_TERMINAL_PROMPT: '0', LC_ALL: 'C' };

export function run(
  file: string,
  args: string[],
  { cwd, env, input, paths, signal, tolerate }: Options = {},
): Promise<Buffer> {
  return new Promise((resolve, reject) => {
    const options = { cwd, signal, env: { PATH: process.env.PATH, ...ENV, ...env }, maxBuffer: 2 ** 30 };
    const child = execFile(file, args, { ...options, encoding: 'buffer' }, (error, stdout, stderr) => {
      // Git only warns of a folder that it may not read, and leaves its files out.
      const isWhole = !error && !stderr.includes('Permission denied');
      if (isWhole || (tolerate !== undefined && (!error || error.code === tolerate))) resolve(stdout);
      else reject(new Error(`${file} failed: ${stderr.toString().trim() || error?.message}`, { cause: error }));
    });
    child.stdin?.on('error', () => {}).end(input ?? paths?.map((path) => `${path}\0`).join(''), 'latin1');
  });
}

const PATIENCE_MS = 1000;
const READ_BY_GIT = ['.gitignore', '.gitattributes', 'HEAD', 'commondir'].flatMap((name) => ['-o', '-name', name]);

/** The folder of each git that is running, by the means to stop it. */
const running = new Map<AbortController, string>();

/** Git would wait for ever on a pipe that has the name of one of its files. So if it is slow, any such pipe is removed. */
export async function runGit(args: string[], options: Options & { cwd: string }): Promise<Buffer> {
  const stuck = new AbortController();
  const signal = AbortSignal.any([stuck.signal, ...(options.signal ? [options.signal] : [])]);
  const timer = setTimeout(() => void removePipes(options.cwd).catch(() => {}), PATIENCE_MS);
  running.set(stuck, options.cwd);
  try {
    return await run('git', args, { ...options, signal });
  } catch (error) {
    if (!stuck.signal.aborted) throw error;
    // It gives up its lock on the index as it ends.
    await sleep(200);
    return await runGit(args, options);
  } finally {
    clearTimeout(timer);
    running.delete(stuck);
  }
}

/** A git that waits on a pipe goes on waiting once that is removed, so each one in the folder starts again. */
async function removePipes(cwd: string): Promise<void> {
  const search = ['.', '-type', 'p', '(', ...READ_BY_GIT.slice(1), ')', '-print', '-delete'];
  if ((await run('find', search, { cwd, tolerate: 1 })).length === 0) return;
  for (const [stuck, folder] of running) if (folder === cwd) stuck.abort();
}

/** A file's name need not be UTF-8, so git's paths are kept with one character for each byte. */
export const splitPaths = (output: Buffer): string[] => output.toString('latin1').split('\0').slice(0, -1);

export const inGroups = (fields: string[], size: number): string[][] =>
  Array.from({ length: fields.length / size }, (_, index) => fields.slice(index * size, (index + 1) * size));

export const toText = (path: string): string => Buffer.from(path, 'latin1').toString();

/** From the outermost, each with a slash at its end. */
export const foldersAbove = (path: string): string[] =>
  Array.from(path.matchAll(/\//g), ({ index }) => path.slice(0, index + 1));

export function ignoreMissing(error: NodeJS.ErrnoException): undefined {
  if (error.code === 'ENOENT' || error.code === 'ENOTDIR') return undefined;
  throw error;
}

export const onDisk = (folder: string, path: string): Buffer =>
  Buffer.concat([Buffer.from(`${folder}/`), Buffer.from(path, 'latin1')]);

/** A command may have taken away the owner's own permissions. Neither program follows a link that it finds. */
export const unlock = (folder: string): Promise<unknown> =>
  run('chmod', ['-R', 'u+rwX', '--', folder], { tolerate: 1 });

export async function removeFolder(folder: string): Promise<void> {
  await unlock(folder);
  await run('rm', ['-rf', '--', folder]);
}
