import type { FileHandle } from 'node:fs/promises';
import { z } from 'zod';
import { ToolError } from '../agent/errors.js';
import { content } from '../agent/returns.js';
import type { Tool } from '../agent/tool.js';
import { detectMediaType, isMediaType, maxFileBytes, mediaBlock } from '../common/media.js';
import { checkOptions, is } from '../common/options.js';
import { builtIn, OVERRIDES, type Overrides, PLACE } from './support/built-in.js';
import { readLines } from './support/line-range.js';
import { offsetSchema, readPage } from './support/paging.js';
import { type Place, placeFinder } from './support/place.js';
import { explainingFailure, Root } from './support/root.js';
import { isUndecodable, openRegular, TextFile } from './support/text-file.js';

const inputSchema = z.object({
  path: z.string().min(1).max(4096).describe('Relative to the working folder, for example "src/main.py"'),
  offset: offsetSchema,
  start_line: z.int().min(1).optional().describe('The first line to read, counted from 1. Use it instead of offset.'),
  end_line: z.int().min(1).optional().describe('The last line to read'),
});
type Input = z.output<typeof inputSchema>;

export interface ReadFileOptions<Context = unknown> extends Overrides<typeof inputSchema> {
  /** Default: the working directory. */
  root?: Place<Context>;
  /** The length of a page, in characters. Default 50,000. */
  pageSize?: number;
}

/**
 * Reads a text in UTF-8 or UTF-16, an image or a PDF. Like the other file tools, it follows every link in a path, and
 * refuses one that leads outside the root or to a private file. A file that holds a private key is refused whatever its
 * name. The check does not see hard links, nor a folder that is swapped for a link in the middle of a call.
 */
export function readFile<Context = unknown>(options: ReadFileOptions<Context> = {}): Tool {
  checkOptions('readFile()', options, { ...OVERRIDES, root: PLACE, pageSize: is.count });
  const { root = '.', pageSize = 50_000, ...overrides } = options;
  const findFolder = placeFinder('root', root);
  return builtIn(overrides, {
    name: 'read_file',
    description:
      'Read a file in the working folder: text, an image (PNG, JPEG, GIF, WebP) or a PDF. ' +
      'Long text comes in pages, or by lines. ' +
      'Files outside the folder and files of credentials, such as .env, cannot be read.',
    inputSchema,
    idempotent: true,
    run: (input, { context, signal }) =>
      explainingFailure(input.path, async () => {
        const { path } = input;
        const file = await openRegular(await (await Root.open(await findFolder(context))).locate(path), path);
        return read(file, input, pageSize, signal).finally(() => file.close());
      }),
  });
}

async function read(file: FileHandle, input: Input, pageSize: number, signal: AbortSignal) {
  const { path } = input;
  const { size } = await file.stat();
  const text = await TextFile.from(file, path);
  const type = await detectMediaType(text.start);
  if (isMediaType(type)) {
    const limit = maxFileBytes(type);
    if (size <= limit) return content([mediaBlock(type, await file.readFile())]);
    throw new ToolError(`${path} has ${size} bytes, and the limit for its kind is ${limit}. Make it smaller.`);
  }

  if (text.isBinary) {
    throw new ToolError(`${path} is a binary file of ${size} bytes. Only text, images and PDFs can be read.`);
  }
  const decodePage = (fatal: boolean) => readPart(text.read({ fatal, signal }), input, pageSize);
  const page = await decodePage(true).catch(async (error: unknown) => {
    if (!isUndecodable(error)) throw error;
    const notice = `[This file is not valid ${text.encoding}. Each \ufffd stands for bytes in another encoding.]`;
    return `${notice}\n${await decodePage(false)}`;
  });
  return page.replaceAll('\r\n', '\n') || '[The file is empty.]';
}

async function readPart(text: AsyncIterable<string>, input: Input, pageSize: number): Promise<string> {
  const { offset, start_line: first, end_line: last } = input;
  if (!first && !last) return readPage(text, offset, pageSize);
  if (offset) throw new ToolError('Give either offset or lines, not both.');
  if (first && last && last < first) throw new ToolError('end_line cannot be before start_line.');
  return readLines(text, { first, last }, pageSize);
}
