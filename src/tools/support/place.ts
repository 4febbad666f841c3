import { mkdir, stat } from 'node:fs/promises';
import { resolve } from 'node:path';
import { ToolError } from '../../agent/errors.js';
import { explainingFailure } from './root.js';

/** A path, or a function that gives one for the run's context. The function is called anew for each call. */
export type Place<Context = unknown> = string | ((context: Context) => string | Promise<string>);

/** Makes a function that gives the absolute path for a call. Its errors name no path that was made from a context. */
export function placeFinder<Context>(
  option: string,
  place: Place<Context>,
  { create = false } = {},
): (context: unknown) => Promise<string> {
  const prepare = async (subject: string, path: string) =>
    create && explainingFailure(subject, () => mkdir(path, { recursive: true }));
  if (typeof place !== 'function') {
    const path = resolve(place);
    return async () => {
      await prepare(`The tool's ${option} ${place}`, path);
      return path;
    };
  }
  const subject = `The tool's ${option} for this run`;
  return async (context) => {
    let path: unknown;
    try {
      path = await place(context as Context);
    } catch (cause) {
      throw new ToolError(`${subject} is unknown, because its function threw. Check the run's context.`, { cause });
    }
    // An empty path would resolve to the working directory.
    if (typeof path !== 'string' || !path.trim() || path.includes('\0')) {
      throw new ToolError(`${subject} is unknown, because its function gave no path. Check the run's context.`);
    }
    await prepare(subject, path);
    const stats = await explainingFailure(subject, () => stat(path));
    if (stats.isDirectory() === (option === 'file')) {
      throw new ToolError(`${subject} is ${stats.isDirectory() ? 'a folder' : 'not a folder'}.`);
    }
    return resolve(path);
  };
}
