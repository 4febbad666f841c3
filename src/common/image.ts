/** Makes images fit the API's limits and a payload. */
import type Anthropic from '@anthropic-ai/sdk';
import { errorMessage } from './errors.js';

/** The API takes 8,000 pixels, but only 2,000 once a request has over 20 images, which any run may come to. */
const MAX_SIDE = 2000;
/** Below the last of these, the writing in a photo can no longer be read. */
const SIDES = [MAX_SIDE, 1500, 1100, 800, 600];
/** Bedrock and Vertex take no more base64 than this. */
const MAX_BYTES = 5e6;
/** A phone's largest photo has 200 million. */
const MAX_DECODED_PIXELS = 210e6;

type Image = Anthropic.Base64ImageSource;

export const inlineImage = (block: Anthropic.ContentBlockParam): Image | undefined =>
  block.type === 'image' && block.source.type === 'base64' ? block.source : undefined;

/**
 * Gives each image as it is if it fits, else scaled down, else an error that says why it cannot be sent.
 * Together they have at most `room` bytes of base64.
 */
export async function fitImages(images: Image[], room: number): Promise<Map<Image, Image | Error>> {
  const fitted = new Map<Image, Image | Error>();
  // The smallest go first, so that the larger ones get what those leave of their share.
  for (const [done, image] of images.toSorted((a, b) => a.data.length - b.data.length).entries()) {
    const share = Math.min(MAX_BYTES, Math.floor(room / (images.length - done)));
    const outcome = await fitImage(image, share).catch((error: Error) => error);
    if ('data' in outcome) room -= outcome.data.length;
    fitted.set(image, outcome);
  }
  return fitted;
}

async function fitImage(image: Image, room: number): Promise<Image> {
  const bytes = Buffer.from(image.data, 'base64');
  const { imageDimensionsFromData } = await import('image-dimensions');
  const { width = 0, height = 0 } = imageDimensionsFromData(bytes) ?? {};
  const fits = width * height > 0 && Math.max(width, height) <= MAX_SIDE && image.data.length <= room;
  return fits && HAS_END[image.media_type](bytes) ? image : scale(bytes, image.media_type, room);
}

/** A file without its format's end is left to the decoder, which knows whether pixels are missing. */
const HAS_END: Record<Image['media_type'], (bytes: Buffer) => boolean> = {
  'image/png': (bytes) => bytes.includes('IEND'),
  'image/jpeg': (bytes) => bytes.lastIndexOf('ffd9', undefined, 'hex') > bytes.lastIndexOf('ffda', undefined, 'hex'),
  'image/gif': (bytes) => bytes.at(-2) === 0 && bytes.at(-1) === 0x3b,
  'image/webp': (bytes) => bytes.readUInt32LE(4) + 8 <= bytes.length,
};

async function scale(bytes: Buffer, type: Image['media_type'], room: number): Promise<Image> {
  const { default: sharp } = await import('sharp');
  const within = (side: number) => ({ width: side, height: side, fit: 'inside', withoutEnlargement: true }) as const;
  const { data: pixels, info: raw } = await sharp(bytes, { limitInputPixels: MAX_DECODED_PIXELS, failOn: 'error' })
    .autoOrient()
    .resize(within(MAX_SIDE))
    .toColourspace('srgb')
    .raw()
    .toBuffer({ resolveWithObject: true })
    .catch((cause: unknown) => {
      const isHuge = errorMessage(cause).includes('pixel limit');
      const flaw = isHuge ? `it has over ${MAX_DECODED_PIXELS / 1e6} million pixels` : 'it is damaged or cut off';
      throw new Error(flaw, { cause });
    });
  const open = (side: number) => sharp(pixels, { raw: { ...raw, premultiplied: false } }).resize(within(side));
  // A screenshot's writing stays sharpest without loss.
  const lossless = type === 'image/png' || type === 'image/gif' ? [open(MAX_SIDE).png()] : [];
  const lossy = SIDES.map((side) => open(side).flatten({ background: 'white' }).jpeg({ quality: 85 }));
  for (const encoder of [...lossless, ...lossy]) {
    const data = (await encoder.toBuffer()).toString('base64');
    const media_type = lossless.includes(encoder) ? 'image/png' : 'image/jpeg';
    if (data.length <= room) return { type: 'base64', media_type, data };
  }
  throw new Error(`even scaled down it is over the ${Math.max(room, 0)} bytes of base64 that are left for it`);
}
