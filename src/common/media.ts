import type Anthropic from '@anthropic-ai/sdk';

export const PDF = 'application/pdf';
export const IMAGE_TYPES = ['image/png', 'image/jpeg', 'image/gif', 'image/webp'] as const;
/** The largest file that is read in order to be scaled down. */
export const MAX_IMAGE_FILE_BYTES = 100e6;

export type MediaType = typeof PDF | (typeof IMAGE_TYPES)[number];

/** Recognises an image or a PDF that the API takes by its first bytes. The API refuses a label that differs. */
export async function detectMediaType(bytes: Uint8Array): Promise<MediaType | undefined> {
  const { fileTypeFromBuffer } = await import('file-type');
  const start = bytes.subarray(0, 4100);
  const detected = await fileTypeFromBuffer(start).catch(() => undefined);
  if (detected?.mime === PDF) return PDF;
  // The library names no type for a PNG whose pixels start late, and another type for an animated one.
  if (Buffer.from(start).toString('latin1', 0, 8) === '\x89PNG\r\n\x1a\n') return 'image/png';
  // A text that begins with "GIFT" has the signature of a GIF, but no NUL byte.
  return start.includes(0) ? IMAGE_TYPES.find((known) => known === detected?.mime) : undefined;
}

/** Reads either alphabet, with or without padding and line breaks. */
export const fromBase64 = (data: unknown): Buffer | undefined =>
  typeof data === 'string' && !/[^\w+/=\s-]/.test(data) ? Buffer.from(data, 'base64') : undefined;

export function mediaBlock(
  media_type: MediaType,
  bytes: Buffer,
): Anthropic.ImageBlockParam | Anthropic.DocumentBlockParam {
  const data = bytes.toString('base64');
  if (media_type === PDF) return { type: 'document', source: { type: 'base64', media_type, data } };
  return { type: 'image', source: { type: 'base64', media_type, data } };
}
