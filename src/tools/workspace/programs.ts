/** The programs that work on a workspace from outside its sandbox. */
import { execFile } from 'node:child_process';

interface Options {
  cwd?: string;
  env?: Record<string, string>;
  /** Written with a NUL after each. */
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
  { cwd, env, paths, signal, tolerate }: Options = {},
): Promise<Buffer> {
  return new Promise((resolve, reject) => {
    const options = { cwd, signal, env: { PATH: process.env.PATH, ...ENV, ...env }, maxBuffer: 2 ** 30 };
    const child = execFile(file, args, { ...options, encoding: 'buffer' }, (error, stdout, stderr) => {
      if (!error || (tolerate !== undefined && error.code === tolerate)) resolve(stdout);
      else reject(new Error(`${file} failed: ${stderr.toString().trim() || error.message}`, { cause: error }));
    });
    child.stdin?.on('error', () => {}).end(paths?.map((path) => `${path}\0`).join(''), 'latin1');
  });
}

/** A file's name need not be UTF-8, so git's paths are kept with one character for each byte. */
export const splitPaths = (output: Buffer): string[] => output.toString('latin1').split('\0').slice(0, -1);

export const onDisk = (folder: string, path: string): Buffer =>
  Buffer.concat([Buffer.from(`${folder}/`), Buffer.from(path, 'latin1')]);

/** A command may have taken away the owner's own permissions. Neither program follows a link that it finds. */
export const unlock = (folder: string): Promise<unknown> =>
  run('chmod', ['-R', 'u+rwX', '--', folder], { tolerate: 1 });

export async function removeFolder(folder: string): Promise<void> {
  await unlock(folder);
  await run('rm', ['-rf', '--', folder]);
}
