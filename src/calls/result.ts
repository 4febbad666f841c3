/** Makes whatever a tool gives safe for the log and for the API, once, on entry. */
import { inspect } from 'node:util';
import { readDirective } from '../agent/returns.js';
import { toJson } from '../common/as-json.js';
import { fitImages, inlineImage } from '../common/image.js';
import { detectMediaType, fromBase64, isMediaType, mediaBlock, PDF } from '../common/media.js';
import { head, tail } from '../common/text.js';
import type { Attempt } from '../log/attempt.js';
import { joinText, type ResultBlock, type ResultContent } from '../log/content.js';
import { type Claim, type Result, toPlace } from '../log/entries.js';
import type { CallTask } from '../log/protocol.js';
import { ALWAYS_WHOLE_BYTES } from '../log/size.js';
import { sanitise } from '../settings/sanitise.js';
import { digestResult } from './digest.js';

const MAX_SEEN_CHARS = 100_000;
const MAX_MEDIA_BLOCKS = 20;

export interface ResultStore extends Attempt {
  /** Keeps a whole result beside the history. Absent where large payloads have no storage. */
  store?: (text: string) => Promise<Claim | undefined>;
}

/** The tool has run, so no value that it returns may turn into an error. */
export async function toContent(returned: unknown, mediaLimit: number): Promise<ResultContent> {
  if (typeof returned === 'string') return returned;
  if (returned === undefined) return '(done; the tool returned nothing)';
  try {
    const directive = readDirective(returned);
    return directive?.type === 'content' ? await safeBlocks(directive.blocks, mediaLimit) : toJson(returned);
  } catch {
    return inspect(returned, { customInspect: false });
  }
}

/** Whether a program gets this value by parsing its content. */
export const markJson = (returned: unknown): Pick<Result, 'isJson'> =>
  typeof returned === 'string' || readDirective(returned) ? {} : { isJson: true };

const text = (value: string): ResultBlock => ({ type: 'text', text: value });

async function safeBlocks(blocks: ResultBlock[], limit: number): Promise<ResultContent> {
  const room = { bytes: limit, blocks: MAX_MEDIA_BLOCKS };
  const safe = (await scaleImages(await Promise.all(blocks.map(safeBlock)), limit)).map((block) => {
    if (block.type === 'text') return block;
    const bytes = JSON.stringify(block).length - 200;
    if (bytes > room.bytes || room.blocks === 0) {
      return text(
        `[This ${block.type} is left out. A result holds ${MAX_MEDIA_BLOCKS} images and documents, with ${limit} bytes of base64 in all.]`,
      );
    }
    Object.assign(room, { bytes: room.bytes - bytes, blocks: room.blocks - 1 });
    return block;
  });
  const filled = safe.filter((block) => block.type !== 'text' || block.text.trim() !== '');
  return filled.length > 0 ? filled : '';
}

/** The images share the room that the documents leave. */
async function scaleImages(blocks: ResultBlock[], limit: number): Promise<ResultBlock[]> {
  const media = blocks.filter((block) => block.type !== 'text').slice(0, MAX_MEDIA_BLOCKS);
  const documents = media.filter((block) => block.type === 'document').map((block) => JSON.stringify(block).length);
  const room = documents.reduce((left, bytes) => (bytes < left ? left - bytes : left), limit);
  const images = media.flatMap((block) => inlineImage(block) ?? []);
  // Bytes of no known type cannot be scaled. If the API refuses them, the run goes on without them.
  const types = await Promise.all(
    images.map(({ data }) => detectMediaType(Buffer.from(data.slice(0, 6000), 'base64'))),
  );
  const fitted = await fitImages(
    images.filter((_, index) => types[index]),
    room,
  );
  return blocks.map((block) => {
    const image = inlineImage(block);
    const source = image && fitted.get(image);
    if (source instanceof Error) return text(`[This image is left out, because ${source.message}.]`);
    return source ? { type: 'image', source } : block;
  });
}

/** Only the fields that the API knows. What it would not take as an image or a document becomes text. */
async function safeBlock(block: ResultBlock): Promise<ResultBlock> {
  if (block?.type === 'text' && typeof block.text === 'string') return text(block.text);
  if (block?.type !== 'image' && block?.type !== 'document') return text(toJson(block));
  const { type, source } = block;
  const title = block.type === 'document' && block.title ? { title: sanitise(String(block.title)) } : {};
  if (source?.type === 'text') return text(String(source.data));
  if (source?.type === 'content') return text(joinText(source.content));
  if (source?.type === 'url') return { type, source: { type: 'url', url: sanitise(String(source.url)) }, ...title };
  if (source?.type === 'file') return { type, source: { type: 'file', file_id: String(source.file_id) }, ...title };
  const bytes = fromBase64(source?.data);
  const mediaType = (bytes && (await detectMediaType(bytes))) ?? source?.media_type;
  if (!bytes?.length || !isMediaType(mediaType)) {
    return text(`[This ${type} (${mediaType}) is left out. The API takes JPEG, PNG, GIF, WebP and PDF, as base64.]`);
  }
  return { ...mediaBlock(mediaType, bytes), ...(mediaType === PDF && title) };
}

/** Its head and tail within `bytes`, around a notice. */
export function shorten(whole: string, bytes: number, remedy: string, chars = MAX_SEEN_CHARS): string {
  const size = Buffer.byteLength(whole);
  if (size <= bytes && whole.length <= chars) return whole;
  const kept = Math.min(chars, Math.floor((bytes * whole.length) / size));
  const [start, end] = [head(whole, Math.ceil(kept * 0.75)), tail(whole, Math.floor(kept * 0.25))];
  const notice = `[Shortened: characters ${start.length} to ${whole.length - end.length} of ${whole.length} are left out.${remedy}]`;
  return `${start}\n\n${notice}\n\n${end}`;
}

export async function makeResult(
  task: CallTask,
  given: ResultContent,
  store: ResultStore,
  { isJson, ...more }: Partial<Result> = {},
): Promise<Result> {
  const blocks = typeof given === 'string' ? [text(given)] : given;
  const joined = sanitise(blocks.flatMap((block) => (block.type === 'text' ? [block.text] : [])).join('\n'));
  const media = blocks.filter((block) => block.type !== 'text');
  const digest = digestResult(task, joined, media, more.snapshot ?? more.subagent?.files?.snapshot);
  const result = {
    type: 'result',
    id: task.id,
    ...toPlace(task),
    digest,
    ...more,
    ...(task.inProgram && { isJson }),
  } as const;
  const room = Math.max(task.room, ALWAYS_WHOLE_BYTES);
  if (Buffer.byteLength(joined) <= room && joined.length <= MAX_SEEN_CHARS) {
    const clean = (block: ResultBlock) => (block.type === 'text' ? text(sanitise(block.text)) : block);
    return { ...result, content: typeof given === 'string' ? joined : given.map(clean) };
  }
  const { whole, remedy } = await keepWhole(joined, JSON.stringify(media).length, `${task.step}:${task.id}`, store);
  const seen = shorten(joined, room, remedy);
  const content = media.length > 0 ? [text(seen), ...media] : seen;
  return { ...result, content, whole, ...(task.inProgram && !whole && { isCut: true }) };
}

export const errorResult = (
  task: CallTask,
  message: string,
  store: ResultStore,
  more?: Partial<Result>,
): Promise<Result> => makeResult(task, `Error: ${message}`, store, { isError: true, ...more });

/** Failing to keep it must not fail the call, which has had its effect. */
async function keepWhole(
  whole: string,
  mediaBytes: number,
  call: string,
  { store, limits }: ResultStore,
): Promise<{ whole?: Result['whole']; remedy: string }> {
  const remedy = ` The whole result is kept as call ${call}; if you have the tool read_result, it reads the rest.`;
  const limit = limits.whole;
  const bytes = Buffer.byteLength(JSON.stringify(whole.slice(0, limit)));
  if (bytes + mediaBytes > limit)
    return { remedy: ` They were not kept, because the result is over the limit of ${limit} bytes.` };
  if (!store) return { whole: { content: whole }, remedy };
  const claim = await store(whole).catch(() => undefined);
  return claim ? { whole: { claim }, remedy } : { remedy: ' They were not kept, because the storage failed.' };
}
