import { constants, type FileHandle, open, stat } from 'node:fs/promises';
import { ToolError } from '../../agent/errors.js';
import { holdsPrivateKey } from './private-files.js';

const CHUNK_BYTES = 65_536;
/** A key's header and the start of its body may lie in two chunks. */
const KEY_OVERLAP = 1000;

/** An open file, read as UTF-8 unless a byte-order mark says UTF-16. */
export class TextFile {
  private constructor(
    private readonly file: FileHandle,
    private readonly path: string,
    /** The first bytes of the file. */
    readonly start: Buffer,
    private readonly bom: 'utf-8' | 'utf-16le' | 'utf-16be' | null,
  ) {}

  static async from(file: FileHandle, path: string): Promise<TextFile> {
    const { getBOMEncoding } = await import('@exodus/bytes/encoding-lite.js');
    const start = await readChunk(file, 0);
    return new TextFile(file, path, start, getBOMEncoding(start));
  }

  get encoding(): string {
    return this.bom ?? 'utf-8';
  }

  get isBinary(): boolean {
    return new TextDecoder(this.encoding).decode(this.start.subarray(0, 16_384)).includes('\0');
  }

  /** Yields the text in pieces. It throws at a private key and, with `fatal`, at bytes that are not text. */
  async *read({ fatal, signal }: { fatal: boolean; signal?: AbortSignal }): AsyncGenerator<string> {
    const decoder = new TextDecoder(this.encoding, { fatal });
    let recent = '';
    let position = 0;
    for (let bytes = this.start; bytes.length > 0; bytes = await readChunk(this.file, position)) {
      signal?.throwIfAborted();
      position += bytes.length;
      const text = decoder.decode(bytes, { stream: true });
      recent = recent.slice(-KEY_OVERLAP) + text;
      if (holdsPrivateKey(recent)) throw new ToolError(`${this.path} holds a private key, so it is off limits.`);
      yield text;
    }
    yield decoder.decode();
  }

  /** Encodes new text with this file's encoding and byte-order mark. */
  encode(text: string): Buffer {
    const marked = this.bom ? text.replace(/^\ufeff?/, '\ufeff') : text;
    const bytes = Buffer.from(marked.toWellFormed(), this.encoding === 'utf-8' ? 'utf8' : 'utf16le');
    return this.bom === 'utf-16be' ? bytes.swap16() : bytes;
  }
}

export async function openRegular(realPath: string, path: string): Promise<FileHandle> {
  const stats = await stat(realPath);
  if (stats.isDirectory()) throw new ToolError(`${path} is a folder. Name a file in it.`);
  if (!stats.isFile()) throw new ToolError(`${path} is a pipe, a socket or a device, not a file.`);
  return open(realPath, constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK);
}

export const isUndecodable = (error: unknown): boolean =>
  (error as NodeJS.ErrnoException).code === 'ERR_ENCODING_INVALID_ENCODED_DATA';

async function readChunk(file: FileHandle, position: number): Promise<Buffer> {
  const { buffer, bytesRead } = await file.read({ buffer: Buffer.alloc(CHUNK_BYTES), position });
  return buffer.subarray(0, bytesRead);
}
