/** Makes what a user says fit for the API, or refuses it before anything is stored. */
import { z } from 'zod';
import { UsageError } from '../common/errors.js';
import { fitImages, inlineImage } from '../common/image.js';
import { detectMediaType, findPdfFlaw, fromBase64, isMediaType, mediaBlock, PDF } from '../common/media.js';
import type { Prompt, ResultBlock, ResultContent } from '../log/content.js';
import type { PayloadLimits } from '../log/size.js';

/** The API takes no more in a request to a model with a window of 200,000 tokens. */
const MAX_FILES = 100;

const words = z.string().transform((text) => text.toWellFormed());
const label = words.nullish().transform((text) => (text?.trim() ? text : undefined));
const filled = words.refine((text) => text.trim() !== '', 'it is empty');
const textBlock = z.object({ type: z.literal('text'), text: words });
const sources = [
  z.object({ type: z.literal('base64'), data: z.string() }),
  z.object({ type: z.literal('url'), url: z.url({ protocol: /^https?$/ }) }),
  z.object({ type: z.literal('file'), file_id: filled }),
] as const;
const textSources = [
  z.object({ type: z.literal('text'), media_type: z.literal('text/plain').catch('text/plain'), data: filled }),
  z.object({
    type: z.literal('content'),
    content: z.union([filled, z.array(textBlock.extend({ text: filled })).min(1)]),
  }),
] as const;

/** Parsing drops every other field. That includes `cache_control`, since a run places its own breakpoints. */
const blockSchema = z.discriminatedUnion('type', [
  textBlock,
  z.object({ type: z.literal('image'), source: z.discriminatedUnion('type', sources) }),
  z.object({
    type: z.literal('document'),
    source: z.discriminatedUnion('type', [...sources, ...textSources]),
    title: label,
    context: label,
  }),
]);

export async function preparePrompt(
  prompt: Prompt,
  what: 'prompt' | 'message',
  limits: PayloadLimits,
): Promise<ResultContent> {
  if (typeof prompt !== 'string' && !Array.isArray(prompt)) {
    throw new UsageError(`The ${what} must be a string, or an array of strings and text, image and document blocks.`);
  }
  const content = typeof prompt === 'string' ? prompt.toWellFormed() : await prepareBlocks(prompt, what, limits.prompt);
  if ((typeof content === 'string' ? content.trim() : content).length === 0) {
    throw new UsageError(`The ${what} is empty. Say what the agent should do.`);
  }
  const bytes = typeof content === 'string' ? Buffer.byteLength(content) : countBytes(content);
  if (bytes <= limits.prompt) return content;
  throw new UsageError(`The ${what} has ${bytes} bytes, and the limit is ${limits.prompt}. Shorten or split it.`);
}

/** The size as JSON. Base64 needs no escapes, so it is counted without being copied. */
function countBytes(value: ResultBlock | ResultBlock[]): number {
  let base64 = 0;
  const json = JSON.stringify(value, (key, part: { type: string; data: string }) => {
    if (key !== 'source' || part.type !== 'base64') return part;
    base64 += part.data.length;
    return { ...part, data: '' };
  });
  return Buffer.byteLength(json) + base64;
}

async function prepareBlocks(parts: Exclude<Prompt, string>, what: string, limit: number): Promise<ResultBlock[]> {
  const refuse = (index: number, flaw: string) => {
    const { title } = Object(parts[index]) as { title?: unknown };
    const name = typeof title === 'string' && title ? JSON.stringify(title) : `Block ${index + 1} of the ${what}`;
    return new UsageError(`${name} cannot be sent: ${flaw}.`);
  };
  const blocks: ResultBlock[] = [];
  for (const [index, part] of parts.entries()) {
    const block = await toBlock(part);
    if (typeof block === 'string') throw refuse(index, block);
    blocks.push(block);
  }
  const files = blocks.filter(({ type }) => type !== 'text').length;
  if (files > MAX_FILES) {
    throw new UsageError(`The ${what} has ${files} images and documents, and the limit is ${MAX_FILES}. Send fewer.`);
  }

  const images = blocks.flatMap((block) => inlineImage(block) ?? []);
  // A scaled image's media type may be a letter longer.
  const room = images.reduce((left, { data }) => left + data.length - 1, limit - countBytes(blocks));
  if (room < 0) {
    const sizes = blocks.map((block) => (block.type === 'image' ? 0 : countBytes(block)));
    const largest = sizes.reduce((a, b) => Math.max(a, b));
    throw refuse(
      sizes.indexOf(largest),
      `it takes ${largest} bytes, and the whole ${what} may take ${limit}. Split it`,
    );
  }
  const fitted = await fitImages(images, room);
  return blocks.flatMap<ResultBlock>((block, index) => {
    if (block.type === 'text') return block.text.trim() ? block : [];
    const image = inlineImage(block);
    const source = image && fitted.get(image);
    if (source instanceof Error) throw refuse(index, source.message);
    return source ? { type: 'image', source } : block;
  });
}

/** Gives the block with only the fields that the API knows, or says what is wrong with it. */
async function toBlock(part: unknown): Promise<ResultBlock | string> {
  const { data: block, error } = blockSchema.safeParse(typeof part === 'string' ? { type: 'text', text: part } : part);
  if (!block) {
    const { path = [], message } = error.issues[0] ?? {};
    return path.length > 1 ? `${path.join('.')}: ${message}` : 'it is not a string, or a text, image or document block';
  }
  if (block.type === 'text' || block.source.type !== 'base64') return block as ResultBlock;
  const bytes = fromBase64(block.source.data);
  if (!bytes) return 'its data is not base64. Give the base64 alone, with no "data:" before it';
  const type = await detectMediaType(bytes);
  if (!isMediaType(type)) return `it is ${type ?? 'of an unknown type'}, not a JPEG, PNG, GIF, WebP or PDF. Convert it`;
  if (type !== PDF) return mediaBlock(type, bytes);
  return findPdfFlaw(bytes) ?? ({ ...block, ...mediaBlock(type, bytes) } as ResultBlock);
}
