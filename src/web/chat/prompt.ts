import { UsageError } from '../../common/errors.js';
import { detectMediaType, fromBase64, isMediaType, PDF } from '../../common/media.js';
import { brief } from '../../common/text.js';
import { promptToText, type ResultBlock, type ResultContent } from '../../log/content.js';
import { decodeAll } from '../../table/text.js';
import type { Part } from './protocol.js';

/** A message's texts and files. The client checks the images and PDFs, as it does those of any prompt. */
export async function toPrompt(parts: Part[]): Promise<ResultBlock[]> {
  const blocks: ResultBlock[] = [];
  for (const part of parts) {
    if (part.type === 'text') blocks.push({ type: 'text', text: part.text ?? '' });
    if (part.type === 'file') blocks.push(await toDocument(part));
  }
  return blocks;
}

/** A stored message as the page sent it, but for images that were scaled down. A link stays a word. */
export function fromPrompt(prompt: ResultContent): Part[] {
  if (typeof prompt === 'string') return [{ type: 'text', text: prompt }];
  return prompt.map((block) => {
    if (block.type === 'text' || !('data' in block.source)) return { type: 'text', text: promptToText([block]) };
    const { type, media_type: mediaType, data } = block.source;
    const url = `data:${mediaType};base64,${type === 'text' ? Buffer.from(data).toString('base64') : data}`;
    return { type: 'file', mediaType, url, filename: ('title' in block && block.title) || undefined };
  });
}

/** A browser takes a file's type from its name, and often has none for a text. So the bytes decide. */
async function toDocument({ url = '', filename: title, mediaType }: Part): Promise<ResultBlock> {
  const name = title ? JSON.stringify(brief(title, 60)) : 'A file';
  const refuse = (flaw: string) => new UsageError(`${name} cannot be sent: ${flaw}.`);
  const [head, declared = ''] = /^data:([^;,]*)(?:;[^,]{0,200})?;base64,/i.exec(url) ?? [];
  if (!head) throw refuse('it is not a data URL in base64. Send the file itself, not a link');
  const data = url.slice(head.length);
  const bytes = fromBase64(data);
  if (!bytes) throw refuse('its data is not base64');
  if (isMediaType(await detectMediaType(bytes)) || isMediaType(mediaType || declared)) {
    return { type: 'document', title, source: { type: 'base64', media_type: PDF, data } };
  }
  const text = await decodeAll([bytes], name).catch(() => {
    throw refuse('it is not a JPEG, PNG, GIF, WebP or PDF, nor text in UTF-8. Convert it');
  });
  return { type: 'document', title, source: { type: 'text', media_type: 'text/plain', data: text } };
}
