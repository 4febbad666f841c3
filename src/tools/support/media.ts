import type { ContentBlock } from '../../agent/returns.js';
import { detectMediaType } from '../../common/media.js';

// As base64 these stay under the strictest back end's 5 MB for an image, and well under 32 MB for a request.
const MAX_IMAGE_BYTES = 3_750_000;
const MAX_PDF_BYTES = 10_000_000;

export const PDF = 'application/pdf';
export const IMAGE_TYPES = ['image/png', 'image/jpeg', 'image/gif', 'image/webp'] as const;

type MediaType = typeof PDF | (typeof IMAGE_TYPES)[number];

/** Recognises an image or a PDF that the model can read by its first bytes, because a file's name can be wrong. */
export async function detectMedia(start: Uint8Array): Promise<{ type: MediaType; maxBytes: number } | undefined> {
  const detected = await detectMediaType(start);
  if (detected === PDF) return { type: PDF, maxBytes: MAX_PDF_BYTES };
  const type = IMAGE_TYPES.find((known) => known === detected);
  // A text that begins with "GIFT" has the signature of a GIF, but no NUL byte.
  return type && start.includes(0) ? { type, maxBytes: MAX_IMAGE_BYTES } : undefined;
}

export function mediaBlock(media_type: MediaType, data: string): ContentBlock {
  if (media_type === PDF) return { type: 'document', source: { type: 'base64', media_type, data } };
  return { type: 'image', source: { type: 'base64', media_type, data } };
}
