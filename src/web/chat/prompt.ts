import { UsageError } from '../../common/errors.js';
import { detectMediaType, fromBase64, isMediaType, PDF } from '../../common/media.js';
import type { ResultBlock } from '../../log/content.js';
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

/** A browser takes a file's type from its name, and often has none for a text. So the bytes decide. */
async function toDocument({ url = '', filename: title, mediaType }: Part): Promise<ResultBlock> {
  const name = title ? JSON.stringify(title) : 'A file';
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
