import { z } from 'zod';
import { ToolError } from '../../agent/errors.js';
import { content, type ContentBlock } from '../../agent/returns.js';
import { IMAGE_TYPES, mediaBlock, PDF } from '../../common/media.js';

const SVG = 'image/svg+xml';
const mimeType = z.string().catch('unknown type');

const knownPart = z.union([
  z.object({ type: z.literal('text'), text: z.string() }),
  z.object({ type: z.enum(['image', 'audio']), data: z.string(), mimeType }),
  z.object({ type: z.literal('resource'), resource: z.object({ uri: z.string(), text: z.string() }) }),
  z.object({ type: z.literal('resource'), resource: z.object({ uri: z.string(), blob: z.string(), mimeType }) }),
]);

const text = (words: string): ContentBlock => ({ type: 'text', text: words });

/** Converts a server's result. The tool has already run, so a result of an odd shape must not fail the call. */
export function fromMcpResult(result: Record<string, unknown>): unknown {
  const parts: unknown[] = [result.content ?? []].flat();
  const blocks = parts.flatMap(blocksFor).filter((block) => block.type !== 'text' || block.text);
  if (addsSomething(result.structuredContent, parts, blocks))
    blocks.push(text(JSON.stringify(result.structuredContent)));
  const words = blocks.flatMap((block) => (block.type === 'text' ? block.text : []));
  if (result.isError) throw new ToolError(words.join('\n').trim() || 'The tool failed and gave no reason.');
  return words.length === blocks.length ? words.join('\n') : content(blocks);
}

function blocksFor(raw: unknown): ContentBlock[] {
  const part = knownPart.safeParse(raw).data;
  // A resource link reads well as JSON, and so may a kind of part that is yet to be invented.
  if (!part) return [text(typeof raw === 'string' ? raw : JSON.stringify(raw))];
  if (part.type === 'text') return [text(part.text)];
  if (part.type === 'image' && part.mimeType !== SVG) return [image(part.data, part.mimeType)];
  if (part.type !== 'resource') return [binary(part.data, part.mimeType)];
  const { resource } = part;
  return [
    text(`Resource ${resource.uri}:`),
    'text' in resource ? text(resource.text) : binary(resource.blob, resource.mimeType),
  ];
}

/** Servers mislabel images, so any label will do here. The type is set from the bytes as the result enters the log. */
const image = (data: string, label: string) =>
  mediaBlock(z.enum(IMAGE_TYPES).catch('image/png').parse(label), Buffer.from(data, 'base64'));

function binary(data: string, type: string): ContentBlock {
  if (type.startsWith('image/') && type !== SVG) return image(data, type);
  if (type === PDF) return mediaBlock(PDF, Buffer.from(data, 'base64'));
  if (/^text\/|[/+](json|xml)\b/.test(type)) return text(Buffer.from(data, 'base64').toString());
  return text(`[${Buffer.byteLength(data, 'base64')} bytes of ${type}, which cannot be shown]`);
}

/** Most servers repeat their structured result in `content`, as JSON or as prose. Some give only a summary there. */
function addsSomething(structured: unknown, parts: unknown[], blocks: ContentBlock[]): boolean {
  if (structured === undefined || structured === null) return false;
  if (blocks.length === 0) return true;
  if (blocks.some((block) => block.type === 'text' && /^\s*(\{\s*"|\[\s*["{\d])/.test(block.text))) return false;
  const shown = listValues(parts).join('\n');
  return listValues(structured).some((leaf) => !shown.includes(leaf));
}

const listValues = (value: unknown): string[] =>
  typeof value === 'object' ? Object.values(value ?? {}).flatMap(listValues) : [String(value as string | number)];
