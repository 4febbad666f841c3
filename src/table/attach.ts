import { isUtf8 } from 'node:buffer';
import { createReadStream } from 'node:fs';
import { readFile, stat } from 'node:fs/promises';
import { basename } from 'node:path';
import { errorMessage, UsageError } from '../common/errors.js';
import {
  detectMediaType,
  findPdfFlaw,
  isMediaType,
  MAX_IMAGE_FILE_BYTES,
  mediaBlock,
  type MediaType,
  PDF,
} from '../common/media.js';
import type { ResultBlock } from '../log/content.js';
import { decodeAll, MAX_TEXT_BYTES, toLf } from './text.js';

const SAMPLE_BYTES = 16_384;
/** A PDF is sent as base64, which is a third longer. */
const MAX_PDF_BYTES = MAX_TEXT_BYTES * 0.75;

const refuse = (path: string, flaw: string) => new UsageError(`Cannot attach ${path}: ${flaw}.`);
const failed = (path: string) => (error: NodeJS.ErrnoException) => {
  throw refuse(path, error.code === 'ENOENT' ? 'there is no such file' : errorMessage(error));
};

/** A file's bytes, which are much quicker to store than the block that is made of them. */
export interface Attachment {
  title: string;
  /** Absent for a text. */
  type?: MediaType;
  bytes: Uint8Array;
}

export const readAttachment = async (path: string): Promise<ResultBlock> => toBlock(await loadAttachment(path));

/** Checks all of a text or a PDF. Only scaling an image shows whether that is whole. */
export async function loadAttachment(path: string): Promise<Attachment> {
  const type = await checkAttachment(path);
  const bytes = await readFile(path).catch(failed(path));
  const flaw = type === PDF ? findPdfFlaw(bytes) : !type && (await findTextFlaw(bytes, path));
  if (flaw) throw refuse(path, flaw);
  return { title: basename(path), type, bytes };
}

/** Plain UTF-8 needs no decoding to be checked, which is most of the time that a large folder takes. */
async function findTextFlaw(bytes: Buffer, path: string): Promise<string | undefined> {
  const isPlain = isUtf8(bytes) && !bytes.includes(0) && /\w/.test(bytes.toString('latin1', 0, SAMPLE_BYTES));
  return isPlain || (await decodeAll([bytes], path)).trim() ? undefined : 'it is empty';
}

/** An image gets a title too, so that `preparePrompt` can refuse it by name. That function then drops the title. */
export async function toBlock({ title, type, bytes: given }: Attachment): Promise<ResultBlock> {
  const bytes = Buffer.from(given.buffer, given.byteOffset, given.length);
  const named = { title };
  if (type) return { ...mediaBlock(type, bytes), ...named };
  const data = toLf(await decodeAll([bytes], title));
  return { type: 'document', source: { type: 'text', media_type: 'text/plain', data }, ...named };
}

/** Refuses what a file's size and first bytes show to be unfit, and gives its media type. */
export async function checkAttachment(path: string): Promise<MediaType | undefined> {
  const stats = await stat(path).catch(failed(path));
  if (!stats.isFile()) {
    throw refuse(path, `it is ${stats.isDirectory() ? 'a folder' : 'a pipe or a device'}. Name a file`);
  }
  const checkSize = (limit: number) => {
    if (stats.size > limit) throw refuse(path, `it is over ${limit / 1e6} MB. Make it smaller`);
  };
  checkSize(MAX_IMAGE_FILE_BYTES);

  const start = createReadStream(path, { end: SAMPLE_BYTES - 1 });
  const sample = Buffer.concat(await start.toArray().catch(failed(path)));
  const type = await detectMediaType(sample);
  if (type === PDF) checkSize(MAX_PDF_BYTES);
  if (isMediaType(type)) return type;

  const { legacyHookDecode } = await import('@exodus/bytes/encoding-lite.js');
  if (legacyHookDecode(sample).includes('\0')) {
    throw refuse(path, 'it is not a JPEG, PNG, GIF, WebP or PDF, nor text in UTF-8. Convert it');
  }
  checkSize(MAX_TEXT_BYTES);
  const isCut = stats.size > SAMPLE_BYTES;
  if (!(await decodeAll([sample], path, { isCut })).trim() && !isCut) throw refuse(path, 'it is empty');
  return undefined;
}
