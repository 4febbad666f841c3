// Characters that show as nothing, or that command a terminal, let a text say more than its reader sees.

const INVISIBLE = /\r(?!\n)|[^\P{Cc}\n\t\r]|[\p{Cf}\p{Default_Ignorable_Code_Point}\p{Zl}\p{Zp}\u2800\u{1d159}]/u;

/** Where one of them is a part of ordinary writing. */
const IN_WRITING = [
  // Persian and the scripts of South Asia spell with joiners, and those of Southeast Asia mark the ends of words.
  /(?<=[\u0620-\u065f]|[\u066e-\u06d3]|[\u0900-\u0dff])[\u200c\u200d]/u,
  /(?<=[\u0e00-\u0eff\u1000-\u109f\u1780-\u17b3])\u200b/u,
  // An emoji may have a selector of style, and be joined to the next.
  /(?<=\p{Extended_Pictographic})[\ufe0e\ufe0f]|(?<=[\d#*])\ufe0f(?=\u20e3|$)/u,
  /(?<=\p{Extended_Pictographic}\ufe0f?|\p{Emoji_Modifier})\u200d/u,
  // The flags of England, Scotland and Wales are spelt with tags.
  /(?<=\u{1f3f4})\u{e0067}\u{e0062}(?:\u{e0065}\u{e006e}\u{e0067}|\u{e0073}\u{e0063}\u{e0074}|\u{e0077}\u{e006c}\u{e0073})\u{e007f}/u,
];

const IN_PROSE = new RegExp(`(${IN_WRITING.map(({ source }) => source).join('|')})|${INVISIBLE.source}`, 'gu');
const IN_DATA = new RegExp(`${INVISIBLE.source}|[^\\P{Zs} ]`, 'gu');

/** JSON reads these escapes back as the same characters. */
const escape = (character: string) =>
  character.replace(/[^]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`);

/** Shows invisible characters as escapes, or as `mark`, except those that words and emoji need. */
export const revealInProse = (text: string, mark?: string): string =>
  text.replace(IN_PROSE, (found, needed?: string) => needed ?? mark ?? escape(found));

/** Shows every invisible character as an escape, and every space but the plain one. */
export const revealAll = (text: string): string => text.replace(IN_DATA, escape);
