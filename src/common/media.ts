import type Anthropic from '@anthropic-ai/sdk';

export const PDF = 'application/pdf';
export const IMAGE_TYPES = ['image/png', 'image/jpeg', 'image/gif', 'image/webp'] as const;
/** The largest file that is read in order to be scaled down. */
export const MAX_IMAGE_FILE_BYTES = 100e6;
/** As base64 this stays well under the 32 MB of a request. */
const MAX_PDF_BYTES = 10e6;

/** The header, any comments, and the first object. A text that only mentions the header has no object after it. */
const PDF_START = /%PDF-\d\.\d[^\r\n]{0,40}(?:[\r\n]\s*%[^\r\n]*)*\s+\d+\s+\d+\s+obj/;
const SAMPLE_BYTES = 4100;

export type MediaType = typeof PDF | (typeof IMAGE_TYPES)[number];

/** Whether the API takes it as an image or a document. */
export const isMediaType = (type: unknown): type is MediaType => [PDF, ...IMAGE_TYPES].includes(type as string);

export const maxFileBytes = (type: MediaType): number => (type === PDF ? MAX_PDF_BYTES : MAX_IMAGE_FILE_BYTES);

/** The media type of a file, from its first bytes. The API goes by the bytes, and refuses a label that differs. */
export async function detectMediaType(bytes: Buffer): Promise<string | undefined> {
  const start = bytes.subarray(0, SAMPLE_BYTES);
  // The library names no type for a PNG whose pixels start late, and another type for an animated one.
  if (start.toString('latin1', 0, 16) === '\x89PNG\r\n\x1a\n\0\0\0\rIHDR') return 'image/png';
  const { fileTypeFromBuffer } = await import('file-type');
  const type = (await fileTypeFromBuffer(start).catch(() => undefined))?.mime;
  // A text that begins with "GIFT" has the signature of a GIF, but no NUL byte.
  if (type === 'image/gif' && !start.includes(0)) return undefined;
  return type ?? (isLatePdf(bytes) ? PDF : undefined);
}

/** A server or a mail program may put bytes before a PDF. A text that quotes a PDF stays a text. */
function isLatePdf(bytes: Buffer): boolean {
  const start = bytes.subarray(0, SAMPLE_BYTES);
  const at = start.toString('latin1').search(PDF_START);
  if (at < 0) return false;
  const isBinary = /[\0\ufffd]./s.test(start.toString());
  return (
    isBinary || !start.toString('utf8', 0, at).trim() || bytes.subarray(-16).toString().trimEnd().endsWith('%%EOF')
  );
}

/** Leaves out what stands before the header and after the end, as a viewer does. */
function trimPdf(bytes: Buffer): Buffer {
  const start = Math.max(bytes.subarray(0, SAMPLE_BYTES).indexOf('%PDF-'), 0);
  const end = findPdfEnd(bytes);
  return bytes.subarray(start, end !== undefined && bytes.length - end > '\r\n'.length ? end : undefined);
}

/** An edited PDF has a mark after each version, so objects after the last mark show that it is cut off. */
function findPdfEnd(bytes: Buffer): number | undefined {
  const mark = bytes.lastIndexOf('%%EOF');
  return mark < 0 || /\d obj\b/.test(bytes.toString('latin1', mark)) ? undefined : mark + '%%EOF'.length;
}

/** Reads either alphabet, with or without padding and line breaks. */
export const fromBase64 = (data: unknown): Buffer | undefined =>
  typeof data === 'string' && !/[^\w+/=\s-]/.test(data) ? Buffer.from(data, 'base64') : undefined;

export function mediaBlock(
  media_type: MediaType,
  bytes: Buffer,
): Anthropic.ImageBlockParam | Anthropic.DocumentBlockParam {
  const data = (media_type === PDF ? trimPdf(bytes) : bytes).toString('base64');
  if (media_type === PDF) return { type: 'document', source: { type: 'base64', media_type, data } };
  return { type: 'image', source: { type: 'base64', media_type, data } };
}

export function findPdfFlaw(bytes: Buffer): string | undefined {
  if (!bytes.includes('%%EOF', -4096) && findPdfEnd(bytes) === undefined)
    return 'the PDF is cut off. Save or download it again';
  const isEncrypted = bytes.includes('/Encrypt') && /\/Encrypt\s*(\d+\s+\d+\s+R|<<)/.test(bytes.toString('latin1'));
  return isEncrypted ? 'the PDF is encrypted. Save a copy without a password or restrictions' : undefined;
}
