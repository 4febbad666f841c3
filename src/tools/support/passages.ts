export interface Passage {
  path: string;
  /** Where it starts, from 1. */
  line: number;
  /** The headings above it, outermost first. */
  headings: string[];
  text: string;
}

interface Heading {
  level: number;
  title: string;
}

const TARGET_LENGTH = 800;
const MAX_LENGTH = 1600;
/** Less than this, such as a heading alone, stays with the paragraph that follows. */
const MIN_LENGTH = 200;
/** A stretch of a very long line, up to a space if it has one. */
const STRETCH = new RegExp(`[^]{1,${MAX_LENGTH}}(?:\\s|$)|[^]{1,${MAX_LENGTH}}`, 'gu');

/** Cuts a document at its headings, and a long section between its paragraphs. */
export function passagesOf(path: string, document: string): Passage[] {
  const passages: Passage[] = [];
  let outline: Heading[] = [];
  let inCode = false;
  for (const [index, line] of document.split(/\r\n?|\n/).entries()) {
    if (/^\s*(```|~~~)/.test(line)) inCode = !inCode;
    const [, marks, title = ''] = (!inCode && /^(#{1,6})\s+(.{1,200})/u.exec(line)) || [];
    if (marks) outline = [...outline.filter(({ level }) => level < marks.length), { level: marks.length, title }];
    for (const stretch of line.match(STRETCH) ?? ['']) {
      const last = passages.at(-1);
      if (last && !marks && hasRoom(last.text, stretch)) last.text += `\n${stretch}`;
      else passages.push({ path, line: index + 1, headings: outline.map(({ title }) => title.trim()), text: stretch });
    }
  }
  return passages.map((passage) => ({ ...passage, text: passage.text.trim() })).filter(({ text }) => text);
}

function hasRoom(text: string, next: string): boolean {
  const paragraphEnded = text.endsWith('\n');
  return text.length < MIN_LENGTH || text.length + next.length <= (paragraphEnded ? TARGET_LENGTH : MAX_LENGTH);
}

export const searchableText = ({ path, headings, text }: Passage) => [path, ...headings, text].join('\n');
