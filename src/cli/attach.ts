import { readFile, stat } from 'node:fs/promises';
import { basename } from 'node:path';
import { errorMessage, UsageError } from '../common/errors.js';
import { detectMediaType, isMediaType, MAX_IMAGE_FILE_BYTES, mediaBlock } from '../common/media.js';
import type { ResultBlock } from '../log/content.js';
import { readText } from './input.js';

/** An image gets a title too, so that `preparePrompt` can refuse it by name. That function then drops the title. */
export async function readAttachment(path: string): Promise<ResultBlock> {
  const refuse = (flaw: string) => new UsageError(`Cannot attach ${path}: ${flaw}.`);
  const failed = (error: NodeJS.ErrnoException) => {
    throw refuse(error.code === 'ENOENT' ? 'there is no such file' : errorMessage(error));
  };
  const stats = await stat(path).catch(failed);
  if (!stats.isFile()) throw refuse(`it is ${stats.isDirectory() ? 'a folder' : 'a pipe or a device'}. Name a file`);
  if (stats.size > MAX_IMAGE_FILE_BYTES) throw refuse(`it is over ${MAX_IMAGE_FILE_BYTES / 1e6} MB. Make it smaller`);

  const bytes = await readFile(path).catch(failed);
  const named = { title: basename(path) };
  const type = await detectMediaType(bytes);
  if (isMediaType(type)) return { ...mediaBlock(type, bytes), ...named };

  const { legacyHookDecode } = await import('@exodus/bytes/encoding-lite.js');
  if (legacyHookDecode(bytes.subarray(0, 16_384)).includes('\0')) {
    throw refuse('it is not a JPEG, PNG, GIF, WebP or PDF, nor text in UTF-8. Convert it');
  }
  const data = (await readText(path)).replace(/\r\n?/g, '\n');
  if (!data.trim()) throw refuse('it is empty');
  return { type: 'document', source: { type: 'text', media_type: 'text/plain', data }, ...named };
}
