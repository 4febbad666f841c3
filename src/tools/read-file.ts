import type { FileHandle } from 'node:fs/promises';
import { z } from 'zod';
import { ToolError } from '../agent/errors.js';
import { content } from '../agent/returns.js';
import type { Tool } from '../agent/tool.js';
import { detectMediaType, isMediaType, maxFileBytes, mediaBlock } from '../common/media.js';
import { builtIn, type Overrides, requireCounts } from './support/built-in.js';
import { offsetSchema, readPage } from './support/paging.js';
import { type Place, placeFinder } from './support/place.js';
import { explainingFailure, Root } from './support/root.js';
import { isUndecodable, openRegular, TextFile } from './support/text-file.js';

const inputSchema = z.object({
  path: z.string().min(1).max(4096).describe('Relative to the working folder, for example "src/main.py"'),
  offset: offsetSchema,
});

export interface ReadFileOptions<Context = unknown> extends Overrides<typeof inputSchema> {
  /** Default: the working directory. */
  root?: Place<Context>;
  /** The length of a page, in characters. Default 50,000. */
  pageSize?: number;
}

export function readFile<Context = unknown>({
  root = '.',
  pageSize = 50_000,
  ...overrides
}: ReadFileOptions<Context> = {}): Tool {
  requireCounts('readFile', { pageSize });
  const findFolder = placeFinder('root', root);
  return builtIn(overrides, {
    name: 'read_file',
    description:
      'Read a file in the working folder: text, an image (PNG, JPEG, GIF, WebP) or a PDF. ' +
      'Long text comes in pages. Files outside the folder and files of credentials, such as .env, cannot be read.',
    inputSchema,
    idempotent: true,
    run: ({ path, offset }, { context, signal }) =>
      explainingFailure(path, async () => {
        const file = await openRegular(await (await Root.open(await findFolder(context))).locate(path), path);
        return read(file, path, offset, pageSize, signal).finally(() => file.close());
      }),
  });
}

async function read(file: FileHandle, path: string, offset: number, pageSize: number, signal: AbortSignal) {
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
  const decodePage = (fatal: boolean) => readPage(text.read({ fatal, signal }), offset, pageSize);
  const page = await decodePage(true).catch(async (error: unknown) => {
    if (!isUndecodable(error)) throw error;
    const notice = `[This file is not valid ${text.encoding}. Each \ufffd stands for bytes in another encoding.]`;
    return `${notice}\n${await decodePage(false)}`;
  });
  return page.replaceAll('\r\n', '\n') || '[The file is empty.]';
}
