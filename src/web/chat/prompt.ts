import { fromBase64 } from '../../common/media.js';
import { UsageError } from '../../common/errors.js';
import type { ResultBlock } from '../../log/content.js';
import type { Part } from './protocol.js';

const TEXT_TYPES = /^text\/|[/+](json|xml|yaml)$/i;

/** A message's texts and files. The client checks the images and PDFs, as it does those of any prompt. */
export function toPrompt(parts: Part[]): ResultBlock[] {
  return parts.flatMap((part): ResultBlock | [] => {
    if (part.type === 'text') return { type: 'text', text: part.text ?? '' };
    return part.type === 'file' ? toDocument(part) : [];
  });
}

function toDocument({ url = '', filename: title, mediaType }: Part): ResultBlock {
  const refuse = (flaw: string) =>
    new UsageError(`${title ? JSON.stringify(title) : 'A file'} cannot be sent: ${flaw}.`);
  const [head, declared = ''] = /^data:([^;,]*)(?:;[^,]{0,200})?;base64,/i.exec(url) ?? [];
  if (!head) throw refuse('it is not a data URL in base64. Send the file itself, not a link');
  const data = url.slice(head.length);
  if (!TEXT_TYPES.test(mediaType || declared)) {
    // The bytes decide whether it is an image or a PDF.
    return { type: 'document', title, source: { type: 'base64', media_type: 'application/pdf', data } };
  }
  const bytes = fromBase64(data);
  if (!bytes) throw refuse('its data is not base64');
  const text = new TextDecoder().decode(bytes);
  return { type: 'document', title, source: { type: 'text', media_type: 'text/plain', data: text } };
}
