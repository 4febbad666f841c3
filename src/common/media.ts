import type Anthropic from '@anthropic-ai/sdk';

export const PDF = 'application/pdf';
export const IMAGE_TYPES = ['image/png', 'image/jpeg', 'image/gif', 'image/webp'] as const;
/** The largest file that is read in order to be scaled down. */
export const MAX_IMAGE_FILE_BYTES = 100e6;
/** As base64 this stays well under the 32 MB of a request. */
const MAX_PDF_BYTES = 10e6;

export type MediaType = typeof PDF | (typeof IMAGE_TYPES)[number];

/** Whether the API takes it as an image or a document. */
export const isMediaType = (type: unknown): type is MediaType => [PDF, ...IMAGE_TYPES].includes(type as string);

export const maxFileBytes = (type: MediaType): number => (type === PDF ? MAX_PDF_BYTES : MAX_IMAGE_FILE_BYTES);

/** The media type of a file, from its first bytes. The API goes by the bytes, and refuses a label that differs. */
export async function detectMediaType(bytes: Buffer): Promise<string | undefined> {
  const start = bytes.subarray(0, 4100);
  // The library names no type for a PNG whose pixels start late, and another type for an animated one.
  if (start.toString('latin1', 0, 16) === '\x89PNG\r\n\x1a\n\0\0\0\rIHDR') return 'image/png';
  const { fileTypeFromBuffer } = await import('file-type');
  const type = (await fileTypeFromBuffer(start).catch(() => undefined))?.mime;
  // A text that begins with "GIFT" has the signature of a GIF, but no NUL byte.
  return type === 'image/gif' && !start.includes(0) ? undefined : type;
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

export function findPdfFlaw(bytes: Buffer): string | undefined {
  if (!bytes.includes('%%EOF', -4096)) return 'the PDF is cut off. Save or download it again';
  const isEncrypted = bytes.includes('/Encrypt') && /\/Encrypt\s*(\d+\s+\d+\s+R|<<)/.test(bytes.toString('latin1'));
  return isEncrypted ? 'the PDF is encrypted. Save a copy without a password or restrictions' : undefined;
}
