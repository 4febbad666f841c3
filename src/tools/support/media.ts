import type { ContentBlock } from '../../agent/returns.js';

// As base64 these stay under the strictest back end's 5 MB for an image, and well under 32 MB for a request.
const MAX_IMAGE_BYTES = 3_750_000;
const MAX_PDF_BYTES = 10_000_000;

interface Media {
  maxBytes: number;
  blockOf(bytes: Buffer): ContentBlock;
}

/** The image or PDF that begins with these bytes, if the model can see its kind. A name may lie; the API checks. */
export async function mediaOf(head: Uint8Array): Promise<Media | undefined> {
  const { fileTypeFromBuffer } = await import('file-type');
  const mime = (await fileTypeFromBuffer(head.subarray(0, 4100)).catch(() => undefined))?.mime;
  if (mime === 'application/pdf') {
    return { maxBytes: MAX_PDF_BYTES, blockOf: (bytes) => ({ type: 'document', source: sourceOf(mime, bytes) }) };
  }
  const type = (['image/png', 'image/jpeg', 'image/gif', 'image/webp'] as const).find((known) => known === mime);
  // A note that begins "GIFT" has the signature of a GIF, but no NUL.
  if (!type || !head.includes(0)) return undefined;
  return { maxBytes: MAX_IMAGE_BYTES, blockOf: (bytes) => ({ type: 'image', source: sourceOf(type, bytes) }) };
}

const sourceOf = <Type>(type: Type, bytes: Buffer) =>
  ({ type: 'base64', media_type: type, data: bytes.toString('base64') }) as const;
