import { ToolError } from '../../agent/errors.js';
import { count, head } from '../../common/text.js';

/** Counting a huge file's lines is not worth the wait. */
const MAX_COUNTED_CHARACTERS = 50_000_000;

/** Returns the lines from `first` to `last` that fit in a page, then how many the file has and how to go on. */
export async function readLines(
  text: AsyncIterable<string>,
  { first = 1, last = Infinity }: { first?: number; last?: number },
  pageSize: number,
): Promise<string> {
  let [total, offset, beyond, wanted] = [0, 0, 0, ''];
  let startsLine = true;
  for await (const chunk of text) {
    for (const piece of chunk.match(/[^\n]*\n|[^\n]+/g) ?? []) {
      if (startsLine) total++;
      startsLine = piece.endsWith('\n');
      if (total < first) offset += piece.length;
      else if (total <= last && wanted.length <= pageSize) wanted += piece;
      else beyond += piece.length;
    }
    if (beyond > MAX_COUNTED_CHARACTERS) break;
  }
  if (first > (total || 1)) throw new ToolError(`Line ${first} is past the end: the file has ${count(total, 'line')}.`);
  if (!wanted) return '';

  const size = `${beyond > MAX_COUNTED_CHARACTERS ? 'at least ' : ''}${total}`;
  const page = wanted.length > pageSize ? wanted.slice(0, wanted.lastIndexOf('\n', pageSize - 1) + 1) : wanted;
  if (!page) {
    const start = head(wanted, pageSize);
    return `${start}\n[Line ${first} of ${size} goes on. Call again with offset ${offset + start.length} and no lines.]`;
  }
  const lines = page.replace(/\r?\n$/, '');
  const end = first + lines.split('\n').length - 1;
  const next = end < total ? ` Call again with start_line ${end + 1} for more.` : '';
  return `${lines}\n[Lines ${first} to ${end} of ${size}.${next}]`;
}
