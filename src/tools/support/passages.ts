export interface Passage {
  path: string;
  /** The line on which it starts, counted from 1. */
  line: number;
  /** The headings above it, outermost first. */
  headings: string[];
  text: string;
}

const TARGET_LENGTH = 800;
const MAX_LENGTH = 1600;
/** A text shorter than this, such as a heading alone, stays with the paragraph that follows. */
const MIN_LENGTH = 200;
/** Cuts a very long line into pieces, at a space where there is one. */
const LINE_PIECE = new RegExp(`[^]{1,${MAX_LENGTH}}(?:\\s|$)|[^]{1,${MAX_LENGTH}}`, 'gu');

/** Cuts a document at its headings, and a long section between its paragraphs. */
export function splitIntoPassages(path: string, document: string): Passage[] {
  const passages: Passage[] = [];
  let outline: { level: number; title: string }[] = [];
  let inCode = false;
  for (const [index, line] of document.split(/\r\n?|\n/).entries()) {
    if (/^\s*(```|~~~)/.test(line)) inCode = !inCode;
    const [, marks, title = ''] = (!inCode && /^(#{1,6})\s+(.{1,200})/u.exec(line)) || [];
    if (marks) outline = [...outline.filter(({ level }) => level < marks.length), { level: marks.length, title }];
    for (const piece of line.match(LINE_PIECE) ?? ['']) {
      const last = passages.at(-1);
      if (last && !marks && hasRoom(last.text, piece)) last.text += `\n${piece}`;
      else passages.push({ path, line: index + 1, headings: outline.map(({ title }) => title.trim()), text: piece });
    }
  }
  return passages.map((passage) => ({ ...passage, text: passage.text.trim() })).filter(({ text }) => text);
}

function hasRoom(text: string, next: string): boolean {
  const paragraphEnded = text.endsWith('\n');
  return text.length < MIN_LENGTH || text.length + next.length <= (paragraphEnded ? TARGET_LENGTH : MAX_LENGTH);
}

export const searchableText = ({ path, headings, text }: Passage) => [path, ...headings, text].join('\n');
