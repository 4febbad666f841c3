import snowball from 'snowball-stemmers';
import { eng, fas, rus } from 'stopword';

const english = snowball.newStemmer('english');
const russian = snowball.newStemmer('russian');

const NON_JOINER = '\u200c';
const UNSPACED_SCRIPTS = ['Han', 'Hiragana', 'Katakana', 'Hangul', 'Thai', 'Lao', 'Khmer', 'Myanmar'];
const UNSPACED_RUN = new RegExp(`([${UNSPACED_SCRIPTS.map((script) => `\\p{sc=${script}}`).join('')}ー]+)`, 'u');
const WORD = /[\p{L}\p{M}\p{N}\u200c]+/gu;
/** Accents, Hebrew and Arabic vowel signs, the Arabic stretching line and the soft hyphen. Й keeps its breve. */
const OPTIONAL_MARKS =
  /(?<!и)\u0306|[\u0300-\u0305]|[\u0307-\u036f]|[\u05b0-\u05bc]|[\u064b-\u065f]|\u0670|\u0640|\u00ad/g;
const PERSIAN_ENDING = /(?<=..)(?:هایی|های|ها)$/;

/** Letters and digits that keyboards and habits spell in more than one way. */
const VARIANTS: Record<string, string> = { ي: 'ی', ى: 'ی', ك: 'ک', ة: 'ه', ە: 'ه', ı: 'i', ß: 'ss', ς: 'σ' };
for (let digit = 0; digit < 10; digit++) {
  for (const zero of [0x660, 0x6f0]) VARIANTS[String.fromCharCode(zero + digit)] = String(digit);
}
const VARIANT = new RegExp(`[${Object.keys(VARIANTS).join('')}]`, 'g');

/** Splits a text in any script into words, in a normal form that documents and queries share. */
export function toTerms(text: string): string[] {
  const words = fold(text).match(WORD) ?? [];
  const pieces = words.flatMap((word) => word.split(UNSPACED_RUN)).filter(Boolean);
  return pieces.flatMap((piece) => (UNSPACED_RUN.test(piece) ? toGrams(piece) : listSpellings(piece).map(stem)));
}

/** A small folder has too few words for BM25 to learn that "how" matters less than "refund". */
export const COMMON_TERMS = new Set([...eng, ...rus, ...fas].flatMap(toTerms));

function fold(text: string): string {
  const bare = text.normalize('NFKD').toLowerCase().replace(OPTIONAL_MARKS, '').normalize('NFC');
  return bare.replace(VARIANT, (letter) => VARIANTS[letter] ?? letter);
}

/** A script without spaces between words is indexed by each character and each pair of them. */
function toGrams(run: string): string[] {
  const characters = Array.from(run);
  return [...characters, ...characters.slice(1).map((second, index) => characters[index] + second)];
}

/** Persian writes a compound with a non-joiner, a space or nothing between its parts. */
function listSpellings(word: string): string[] {
  const parts = word.split(NON_JOINER).filter(Boolean);
  return parts.length > 1 ? [parts.join(''), ...parts] : parts;
}

function stem(word: string): string {
  if (/^[a-z]{3,40}$/.test(word)) return english.stem(word);
  if (/^[а-я]{3,40}$/.test(word)) return russian.stem(word);
  return word.replace(PERSIAN_ENDING, '');
}
