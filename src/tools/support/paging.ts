import { z } from 'zod';
import { ToolError } from '../../agents/errors.js';

export const offsetSchema = z
  .int()
  .min(0)
  .default(0)
  .describe('Where to start, in characters. Leave it out at first; a page that is not the last gives the next offset.');

/** At most `length` characters from `offset`, then how to go on. It reads no more of the text than it needs. */
export async function pageOf(text: AsyncIterable<string> | string[], offset: number, length: number): Promise<string> {
  let seen = 0;
  let rest = '';
  for await (const chunk of text) {
    rest += chunk.slice(Math.max(0, offset - seen));
    seen += chunk.length;
    if (rest.length > length) return withNextOffset(rest.slice(0, cleanEnd(rest, length)), offset);
  }
  if (offset > 0 && !rest) throw new ToolError(`Offset ${offset} is past the end: there are ${seen} characters.`);
  return rest;
}

/** The end of a line if one is near, and never the middle of a surrogate pair. */
function cleanEnd(text: string, length: number): number {
  const lineEnd = text.lastIndexOf('\n', length - 1) + 1;
  if (lineEnd > length * 0.9) return lineEnd;
  const splitsPair = (text.codePointAt(length - 1) ?? 0) > 0xffff;
  return splitsPair ? length - 1 || 2 : length;
}

const withNextOffset = (page: string, offset: number) =>
  `${page}\n[There is more. Call again with offset ${offset + page.length} for the next page.]`;
