import { revealInProse } from './invisible.js';
import { brief } from './text.js';

/** The Temporal UI renders summaries as markdown. Inside a code span, a model's text stays text. */
export function verbatim(text: string, length: number): string {
  const shown = revealInProse(brief(text, length), '�').replaceAll('`', "'");
  return `\`${shown || ' '}\``;
}

/** Anything that markdown could take for markup or a link: all but letters, digits, tame signs and `_` inside a word. */
const MAY_BE_MARKUP = /[^\p{L}\p{N} _{}",.:=/?→…-]|(?<![\p{L}\p{N}])_|_(?![\p{L}\p{N}])|:\/\/|www\./iu;

/** The timeline shows the backticks of a code span, so a label has them only if it needs them. */
export function callLabel(call: { step: number; name: string }, detail: string): string {
  const span = verbatim(`${call.name} ${detail}`, 70);
  const words = span.slice(1, -1);
  return `Step ${call.step}: ${MAY_BE_MARKUP.test(words) ? span : words}`;
}

/** One word of a command that we suggest, safe to paste into a shell. */
export const shellWord = (text: string): string =>
  /^[\w@%+=:,./][\w@%+=:,./#-]*$/.test(text) ? text : `'${text.replaceAll("'", `'\\''`)}'`;
