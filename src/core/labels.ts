import { brief } from './size.js';

/** The Temporal UI renders summaries as markdown. Inside a code span, a model's text stays text. */
export function verbatim(text: string, length: number): string {
  const shown = brief(text, length)
    .replaceAll('`', "'")
    .replace(/[\p{Cc}\p{Bidi_Control}]/gu, '�');
  return `\`${shown || ' '}\``;
}

export const callLabel = (call: { step: number; name: string }, detail: string): string =>
  `Step ${call.step}: ${verbatim(`${call.name} ${detail}`, 70)}`;

/** One word of a command that we suggest, safe to paste into a shell. */
export const shellWord = (text: string): string =>
  /^[\w@%+=:,./][\w@%+=:,./#-]*$/.test(text) ? text : `'${text.replaceAll("'", `'\\''`)}'`;
