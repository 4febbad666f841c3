/** A workbook is a ZIP archive of XML parts. This reads a part in pieces, and never unpacks one that is too large. */
import { crc32 } from 'node:zlib';
import { getBOMEncoding, TextDecoder } from '@exodus/bytes/encoding-lite.js';
import { Parser } from 'htmlparser2';
import { type Entry, openPromise, type ZipFile } from 'yauzl';
import { errorMessage, UsageError } from '../../common/errors.js';
import { MAX_TEXT_BYTES } from '../text.js';

/** A sheet is read in pieces, while what other parts hold stays in memory. */
export const MAX_SHEET_BYTES = 500e6;
const MAX_PART_BYTES = 200e6;
const MAX_DEPTH = 100;

export type Attributes = Record<string, string>;

/** Names come without the prefix of their namespace, which each program chooses for itself. */
export interface Handler {
  open?(name: string, attributes: Attributes): void;
  text?(text: string): void;
  close?(name: string): void;
}

export const tooLarge = (path: string, limit: number): UsageError =>
  new UsageError(
    `${path} is too large: it unpacks to over the limit of ${limit / 1e6} MB. Split it, or save it as CSV.`,
  );

export const damaged = (path: string, cause: string): UsageError =>
  new UsageError(`${path} is a damaged workbook: ${cause}. Open it in Excel and save it again, or download it anew.`);

const localName = (name: string) => name.slice(name.indexOf(':') + 1);

export class Archive implements Disposable {
  private constructor(
    readonly path: string,
    private readonly zip: ZipFile,
    private readonly entries: Map<string, Entry>,
  ) {}

  static async open(path: string): Promise<Archive> {
    let zip: ZipFile | undefined;
    try {
      zip = await openPromise(path, { autoClose: false });
      const entries = new Map<string, Entry>();
      for await (const entry of zip.eachEntry()) entries.set(entry.fileName.toLowerCase(), entry);
      return new Archive(path, zip, entries);
    } catch (error) {
      zip?.close();
      throw damaged(path, zip ? errorMessage(error) : 'it is cut off');
    }
  }

  [Symbol.dispose](): void {
    this.zip.close();
  }

  has(part: string): boolean {
    return this.entries.has(part.toLowerCase());
  }

  /** The library stops a part that unpacks to more than the archive says, so this size can be trusted. */
  check(part: string, limit = MAX_PART_BYTES): Entry {
    const entry = this.entries.get(part.toLowerCase());
    if (!entry) throw damaged(this.path, `it lacks ${part}`);
    if (entry.isEncrypted()) throw new UsageError(`${this.path} is protected by a password. Save a copy without it.`);
    if (entry.uncompressedSize > limit) throw tooLarge(this.path, limit);
    return entry;
  }

  async *read(part: string, limit?: number): AsyncGenerator<string> {
    const entry = this.check(part, limit);
    let decoder: InstanceType<typeof TextDecoder> | undefined;
    let checksum = 0;
    try {
      for await (const bytes of (await this.zip.openReadStreamPromise(entry)) as AsyncIterable<Buffer>) {
        checksum = crc32(bytes, checksum);
        decoder ??= new TextDecoder(getBOMEncoding(bytes) ?? 'utf-8', { fatal: true });
        yield decoder.decode(bytes, { stream: true });
      }
    } catch (error) {
      throw damaged(this.path, `${part} cannot be unpacked (${errorMessage(error)})`);
    }
    if (checksum !== entry.crc32) throw damaged(this.path, `${part} fails its checksum`);
  }

  /** Pauses after each piece, so that the caller can hand on what the handler has found. */
  async *parseInPieces(part: string, handler: Handler, limit?: number): AsyncGenerator<void> {
    let [depth, sinceTag] = [0, 0];
    const parser = new Parser(
      {
        onopentag: (name, attributes) => {
          if (++depth > MAX_DEPTH) throw damaged(this.path, `${part} is nested too deeply`);
          sinceTag = 0;
          handler.open?.(localName(name), attributes);
        },
        ontext: (text) => handler.text?.(text),
        onclosetag: (name) => {
          depth--;
          handler.close?.(localName(name));
        },
      },
      { xmlMode: true },
    );
    for await (const text of this.read(part, limit)) {
      if ((sinceTag += text.length) > MAX_TEXT_BYTES) {
        throw new UsageError(
          `${this.path} has a text that is over the limit of ${MAX_TEXT_BYTES / 1e6} MB. Shorten it.`,
        );
      }
      parser.write(text);
      yield;
    }
    if (depth > 0) throw damaged(this.path, `${part} is cut off`);
  }

  async parse(part: string, handler: Handler): Promise<void> {
    for await (const _ of this.parseInPieces(part, handler));
  }
}
