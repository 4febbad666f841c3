import { z } from 'zod';
import { ToolError } from '../../agent/errors.js';
import { head } from '../../common/text.js';

export const offsetSchema = z
  .int()
  .min(0)
  .default(0)
  .describe('Where to start, in characters. Leave it out at first; a page that is not the last gives the next offset.');

/** Returns at most `length` characters from `offset`, with the next offset if there is more. It reads no further. */
export async function readPage(
  text: AsyncIterable<string> | string[],
  offset: number,
  length: number,
): Promise<string> {
  let seen = 0;
  let rest = '';
  for await (const chunk of text) {
    // An offset in the middle of a character starts at that character.
    rest += chunk.slice(head(chunk, offset - seen).length);
    seen += chunk.length;
    if (rest.length <= length) continue;
    const page = firstPage(rest, length);
    return `${page}\n[There is more. Call again with offset ${seen - rest.length + page.length} for the next page.]`;
  }
  if (offset > 0 && !rest) throw new ToolError(`Offset ${offset} is past the end: there are ${seen} characters.`);
  return rest;
}

/** A page ends at a line break if one is near its end, and holds at least one whole character. */
function firstPage(text: string, length: number): string {
  const lineEnd = text.lastIndexOf('\n', length - 1) + 1;
  return head(text, lineEnd > length * 0.9 ? lineEnd : length) || head(text, 2);
}
