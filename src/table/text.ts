import { createReadStream } from 'node:fs';
import { errorMessage, UsageError } from '../common/errors.js';
import { payloadLimits } from '../log/size.js';

/** No prompt can be longer, so no line, row or attached text is read past it. */
export const MAX_TEXT_BYTES = payloadLimits(true).prompt;
/** Parsing is what takes time, so an input up to this size is kept from a first pass. A larger one is read again. */
export const MAX_KEPT_CHARS = 64e6;
const SAMPLE_CHARS = 60_000;

const describePath = (path: string): string => (path === '-' ? 'standard input' : path);
/** A table that was copied from a chat has such a line above and below it. */
export const isCodeFence = (line: string): boolean => /^```\w*\s*$/.test(line);
export const toLf = (text: string): string => text.replace(/\r\n?/g, '\n');
export const countBreaks = (text: string): number => text.match(/\r\n?|\n/g)?.length ?? 0;

/** Reads the text of a file, or of standard input if the path is `-`. */
export const readText = (path: string): Promise<string> =>
  decodeAll(readBytes(path, MAX_TEXT_BYTES), describePath(path));

/** A text of any length. `read` gives it in pieces, with LF for every line break, as often as asked. */
export interface Text {
  name: string;
  read(): AsyncIterable<string> | string[];
}

/** A pipe can be read only once, so its text is kept. */
export async function openText(path: string, isFile: boolean): Promise<Text> {
  const name = describePath(path);
  async function* read() {
    for await (const text of decode(readBytes(path), name)) yield toLf(text);
  }
  if (isFile) return { name, read };
  const pieces: string[] = [];
  let size = 0;
  for await (const piece of read()) {
    if ((size += piece.length) > MAX_KEPT_CHARS) {
      throw new UsageError(`${name} is too long to hold in memory. Save it to a file.`);
    }
    pieces.push(piece);
  }
  return { name, read: () => pieces };
}

export async function readSample(text: Text): Promise<string> {
  let sample = '';
  for await (const piece of text.read()) if ((sample += piece).length > SAMPLE_CHARS) break;
  return sample;
}

/** Gives each line that is not empty, trimmed, with its number. */
export async function* streamLines(source: Text): AsyncGenerator<{ line: number; text: string }> {
  let line = 1;
  let rest = '';
  for await (const piece of source.read()) {
    const [first = '', ...others] = piece.split('\n');
    rest += first;
    if (rest.length > MAX_TEXT_BYTES) {
      throw new UsageError(`Line ${line} of ${source.name} is over ${MAX_TEXT_BYTES} bytes. Shorten it.`);
    }
    for (const next of others) {
      if (rest.trim()) yield { line, text: rest.trim() };
      rest = next;
      line++;
    }
  }
  if (rest.trim()) yield { line, text: rest.trim() };
}

type Chunks = AsyncIterable<Buffer> | Buffer[];

export async function decodeAll(chunks: Chunks, name: string, options?: { isCut: boolean }): Promise<string> {
  let whole = '';
  for await (const text of decode(chunks, name, options)) whole += text;
  return whole;
}

/** Takes UTF-8, or UTF-16 with a byte order mark. With `isCut`, the bytes may end inside a character. */
async function* decode(chunks: Chunks, name: string, { isCut = false } = {}): AsyncGenerator<string> {
  const { getBOMEncoding, TextDecoder } = await import('@exodus/bytes/encoding-lite.js');
  let decoder: InstanceType<typeof TextDecoder> | undefined;
  let line = 1;
  let heldBack = '';
  const refuse = (before: string, cause = '') =>
    new UsageError(`Line ${line + countBreaks(before)} of ${name} is not text in UTF-8${cause}. Save it as UTF-8.`);

  function decodeNext(bytes: Buffer, stream: boolean): string {
    decoder ??= new TextDecoder(getBOMEncoding(bytes) ?? 'utf-8', { fatal: true });
    try {
      return heldBack + decoder.decode(bytes, { stream });
    } catch {
      // A chunk may start with the last bytes of a good character, which are not the flaw.
      const text = new TextDecoder(decoder.encoding).decode(bytes).replace(/^\uFFFD+/, '');
      throw refuse(heldBack + text.slice(0, Math.max(text.indexOf('\uFFFD'), 0)));
    }
  }

  for await (const bytes of chunks) {
    if (!decoder) refuseDocument(bytes, name);
    const text = decodeNext(bytes, true);
    if (text.includes('\0')) throw refuse(text.slice(0, text.indexOf('\0')), ': it has a NUL byte');
    // A CR waits for the next piece, so that a CRLF is never split.
    heldBack = text.endsWith('\r') ? '\r' : '';
    const piece = heldBack ? text.slice(0, -1) : text;
    line += countBreaks(piece);
    yield piece;
  }
  if (!isCut) yield decodeNext(Buffer.alloc(0), false);
}

function refuseDocument(bytes: Buffer, name: string): void {
  const startsWith = (signature: string) => bytes.toString('latin1', 0, signature.length) === signature;
  if (startsWith('%PDF-')) throw new UsageError(`${name} is a PDF, not text. Attach it, or name its folder.`);
  if (startsWith('PK\x03\x04') || startsWith('\xd0\xcf\x11\xe0')) {
    throw new UsageError(`${name} is a workbook or another archive, not text. Give --each a workbook by its path.`);
  }
}

async function* readBytes(path: string, limit = Infinity): AsyncGenerator<Buffer> {
  let size = 0;
  try {
    for await (const chunk of (path === '-' ? process.stdin : createReadStream(path)) as AsyncIterable<Buffer>) {
      if ((size += chunk.length) > limit) throw new Error(`it is over the limit of ${limit} bytes. Split it`);
      yield chunk;
    }
  } catch (error) {
    throw new UsageError(`Cannot read ${describePath(path)}: ${errorMessage(error)}.`);
  }
}
