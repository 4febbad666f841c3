import { z } from 'zod';
import type { Tool } from '../agent/tool.js';
import { checkOptions, is } from '../common/options.js';
import { builtIn, OVERRIDES, type Overrides, PLACE } from './support/built-in.js';
import { offsetSchema, readPage } from './support/paging.js';
import { type Place, placeFinder } from './support/place.js';
import { type Entry, explainingFailure, Root } from './support/root.js';

const inputSchema = z.object({
  path: z.string().max(4096).default('.').describe('A folder, relative to the working folder'),
  depth: z.int().min(1).default(1).describe('How many levels of folders to list'),
  offset: offsetSchema,
});

export interface ListFilesOptions<Context = unknown> extends Overrides<typeof inputSchema> {
  /** Default: the working directory. */
  root?: Place<Context>;
  /** The length of a page, in characters. Default 20,000. */
  pageSize?: number;
}

/** Lists what is under the root, without private files. It enters links, `.git` and `node_modules` only if asked to. */
export function listFiles<Context = unknown>(options: ListFilesOptions<Context> = {}): Tool {
  checkOptions('listFiles()', options, { ...OVERRIDES, root: PLACE, pageSize: is.count });
  const { root = '.', pageSize = 20_000, ...overrides } = options;
  const findFolder = placeFinder('root', root);
  return builtIn(overrides, {
    name: 'list_files',
    description:
      'List the files in the working folder or a folder inside it, one a line, with their sizes. Folders end in "/". ' +
      'Links, .git and node_modules are entered only when given as the path.',
    inputSchema,
    idempotent: true,
    run: ({ path, depth, offset }, { context, signal }) =>
      explainingFailure(path, async () => {
        const opened = await Root.open(await findFolder(context));
        const entries = opened.walk(await opened.locate(path), depth);
        return (await readPage(formatEntries(entries, signal), offset, pageSize)) || '[The folder is empty.]';
      }),
  });
}

async function* formatEntries(entries: AsyncIterable<Entry>, signal: AbortSignal): AsyncGenerator<string> {
  for await (const { path, stats } of entries) {
    signal.throwIfAborted();
    const name = /\p{Cc}/u.test(path) ? JSON.stringify(path) : path;
    yield stats.isDirectory() ? `${name}/\n` : `${name} (${stats.size} bytes)\n`;
  }
}
