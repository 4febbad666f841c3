/** A file's whole text, for the tools that match against it. */
import { isUtf8 } from 'node:buffer';
import type { Stats } from 'node:fs';
import { ToolError } from '../../agent/errors.js';
import { REDACTED, replaceSecrets } from '../../settings/secrets.js';
import { holdsPrivateKey } from './private-files.js';
import { openRegular, TextFile } from './text-file.js';

export const MAX_TEXT_BYTES = 10_000_000;

export interface WholeText {
  /** The text without its byte-order mark. */
  text: string;
  /** Gives back the file's very bytes for every part of `text` that is unchanged. */
  encode: (text: string) => Buffer;
  stats: Stats;
}

export async function readWholeText(realPath: string, path: string): Promise<WholeText> {
  const handle = await openRegular(realPath, path);
  try {
    const [stats, file] = await Promise.all([handle.stat(), TextFile.from(handle, path)]);
    if (file.isBinary) throw new ToolError(`${path} is a binary file, not text.`);
    if (stats.size > MAX_TEXT_BYTES) {
      throw new ToolError(`${path} has ${stats.size} bytes, and this tool's limit is ${MAX_TEXT_BYTES}.`);
    }
    const bytes = await handle.readFile();
    const { text, encode } = file.encoding === 'utf-8' ? decodeUtf8(bytes) : decodeUtf16(bytes, file.encoding);
    if (holdsPrivateKey(text)) throw new ToolError(`${path} holds a private key, so it is off limits.`);
    const mark = text.startsWith('\ufeff') ? '\ufeff' : '';
    return { text: text.slice(mark.length), encode: (changed) => encode(mark + changed), stats };
  } finally {
    await handle.close();
  }
}

const NON_ASCII = /[\xc2-\xdf][\x80-\xbf]|[\xe0-\xef][\x80-\xbf]{2}|[\xf0-\xf4][\x80-\xbf]{3}|[\x80-\xff]/g;

/** A byte that is not UTF-8 becomes half a surrogate pair, which no valid text holds, and is restored from that. */
function decodeUtf8(bytes: Buffer): Omit<WholeText, 'stats'> {
  if (isUtf8(bytes)) return { text: bytes.toString(), encode: (text) => Buffer.from(text) };
  const text = bytes.toString('latin1').replace(NON_ASCII, (sequence) => {
    const part = Buffer.from(sequence, 'latin1');
    return isUtf8(part) ? part.toString() : String.fromCharCode(...Array.from(part, (byte) => 0xdc00 + byte));
  });
  const encodePart = (part: string, index: number) => Buffer.from(part, index % 2 ? 'latin1' : 'utf8');
  return { text, encode: (changed) => Buffer.concat(changed.split(/([\udc80-\udcff]+)/u).map(encodePart)) };
}

function decodeUtf16(bytes: Buffer, encoding: string): Omit<WholeText, 'stats'> {
  const order = (units: Buffer) => (encoding === 'utf-16be' ? units.swap16() : units);
  const even = bytes.length - (bytes.length % 2);
  return {
    text: order(bytes.subarray(0, even)).toString('utf16le'),
    encode: (text) => Buffer.concat([order(Buffer.from(text, 'utf16le')), bytes.subarray(even)]),
  };
}

/** Puts a NUL in place of each character of a secret, so that nothing matches it and every position stays. */
export const maskSecrets = (text: string): string => replaceSecrets(text, (secret) => secret.replace(/[^\n]/g, '\0'));

export const showMasked = (text: string): string => text.replace(/\0+/g, REDACTED).toWellFormed();
