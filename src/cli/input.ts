import { isUtf8 } from 'node:buffer';
import { createReadStream } from 'node:fs';
import { errorMessage, UsageError } from '../common/errors.js';
import { payloadLimits } from '../log/size.js';

/** Reads the text of a file, or of standard input if the path is `-`. */
export async function readText(path: string): Promise<string> {
  const name = path === '-' ? 'standard input' : path;
  const { getBOMEncoding, legacyHookDecode } = await import('@exodus/bytes/encoding-lite.js');
  const bytes = await readBytes(path, name);
  const text = legacyHookDecode(bytes);
  const flaw = text.search(isUtf8(bytes) || getBOMEncoding(bytes)?.startsWith('utf-16') ? /[\0]/ : /[\0\uFFFD]/);
  if (flaw < 0) return text;
  throw new UsageError(
    `Line ${text.slice(0, flaw).split('\n').length} of ${name} is not text in UTF-8. Save it as UTF-8.`,
  );
}

async function readBytes(path: string, name: string): Promise<Buffer> {
  const limit = payloadLimits(true).prompt;
  const chunks: Buffer[] = [];
  let size = 0;
  try {
    for await (const chunk of (path === '-' ? process.stdin : createReadStream(path)) as AsyncIterable<Buffer>) {
      if ((size += chunk.length) > limit) throw new Error(`it is over the limit of ${limit} bytes. Split it`);
      chunks.push(chunk);
    }
  } catch (error) {
    throw new UsageError(`Cannot read ${name}: ${errorMessage(error)}.`);
  }
  return Buffer.concat(chunks);
}
