/** The built-in file tools, at work on a workspace's copy. */
import { isAbsolute, normalize, relative } from 'node:path';
import { ToolError } from '../../agent/errors.js';
import type { Tool, ToolContext } from '../../agent/tool.js';
import { editFile } from '../edit-file.js';
import { listFiles } from '../list-files.js';
import { readFile } from '../read-file.js';
import { searchFiles } from '../search-files.js';
import { writeFile } from '../write-file.js';
import { change, type Done, read, requireFiles } from './calls.js';
import type { Places } from './store.js';

export function createFileTools(): Tool[] {
  const inCopy = { root: (folder: string) => folder, needsApproval: false };
  const readers = [readFile(inCopy), listFiles(inCopy), searchFiles(inCopy)];
  return [...readers.map(asReader), ...[writeFile(inCopy), editFile(inCopy)].map(asWriter)];
}

/** A file tool takes its folder from the context, which is here the copy's. */
async function runInCopy(tool: Tool, input: unknown, call: ToolContext, places: Places): Promise<Done> {
  const path = findInnerPath(input, call);
  const value = await tool.run({ ...(input as object), path }, { ...call, context: places.files });
  return { value, used: path === undefined ? [] : [normalize(path)] };
}

const asReader = (tool: Tool): Tool => ({
  ...tool,
  run: (input, call) => read(call, (places) => runInCopy(tool, input, call, places)),
});

/** A write is safe to repeat, since it is undone first. */
const asWriter = (tool: Tool): Tool => ({
  ...tool,
  idempotent: true,
  parallel: false,
  run: async (input, call) =>
    change(call, (places) => runInCopy(tool, input, call, places), findInnerPath(input, call)),
});

/** Commands see the copy at the source's path, so the model may name a file that way. */
function findInnerPath(input: unknown, call: ToolContext): string | undefined {
  const { path } = input as { path?: string };
  if (path === undefined) return undefined;
  const inner = isAbsolute(path) ? relative(requireFiles(call).source, path) || '.' : normalize(path);
  if (/^\.git(\/|$)/.test(inner)) throw new ToolError('The file tools do not reach into .git. Use run_command.');
  return isAbsolute(path) && !/^\.\.(\/|$)/.test(inner) ? inner : path;
}
