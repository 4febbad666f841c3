/** Tells the model why its text is not in a file. The file's text has LF line ends and masked secrets. */
import { head } from '../../common/text.js';
import { showMasked } from './whole-text.js';

const MAX_SHOWN_LINES = 12;
const MAX_LINE_LENGTH = 300;

const DIFFERENCES: [string, (line: string) => string][] = [
  ['the spaces at the ends of lines', (line) => line.trimEnd()],
  ['indentation', (line) => line.trim()],
  ['spacing', (line) => line.replace(/\s+/g, '')],
  ['letter case', (line) => line.replace(/\s+/g, '').toLowerCase()],
];

export const lineAt = (text: string, index: number): number => text.slice(0, index).split('\n').length;

/** Numbers `length` lines, from line `first` on. */
export function showLines(lines: string[], first: number, length: number): string {
  const wanted = lines.slice(first - 1, first - 1 + length);
  const shown = wanted.slice(0, MAX_SHOWN_LINES).map((line, index) => `${first + index}: ${cutLine(line)}`);
  return [...shown, ...(wanted.length > shown.length ? ['…'] : [])].join('\n');
}

function cutLine(masked: string): string {
  const line = showMasked(masked);
  return line.length > MAX_LINE_LENGTH ? `${head(line, MAX_LINE_LENGTH)}…` : line;
}

export function explainMiss(text: string, old: string, replacement: string): string {
  const appliedAt = replacement.trim() ? text.indexOf(replacement) : -1;
  const applied =
    appliedAt < 0 ? '' : `"new" is at line ${lineAt(text, appliedAt)}, so the edit may be applied already. `;
  return applied + describeNearest(text.split('\n'), old.replace(/\n$/, '').split('\n'));
}

function describeNearest(lines: string[], wanted: string[]): string {
  for (const [difference, loosen] of DIFFERENCES) {
    const [text, old] = [lines.map(loosen).join('\n'), wanted.map(loosen).join('\n')];
    const index = old.trim() ? text.indexOf(old) : -1;
    if (index < 0) continue;
    const first = lineAt(text, index);
    return `The text at line ${first} differs only in ${difference}:\n${showLines(lines, first, wanted.length)}`;
  }
  const first = findLikest(lines, wanted);
  if (!first) return 'Nothing in the file is like it. Read the file again.';
  const differing = first + wanted.findIndex((line, index) => line !== lines[first - 1 + index]);
  const rest = showLines(lines, differing, first + wanted.length - differing);
  return `The nearest text starts at line ${first}, and differs from line ${differing} on:\n${rest}`.trim();
}

/** The first of the adjoining lines that share the most words with `wanted`, or 0 if none shares any. */
function findLikest(lines: string[], wanted: string[]): number {
  const toWords = (line: string): string[] => line.match(/[\p{L}\p{N}_]+/gu) ?? [];
  const known = new Set(wanted.flatMap(toWords));
  const scores = lines.map((line) => {
    const words = new Set(toWords(line));
    return [...words].filter((word) => known.has(word)).length ** 2 / (words.size + 1);
  });
  let [best, bestSum, sum] = [0, 0, 0];
  for (let index = lines.length - 1; index >= 0; index--) {
    sum += (scores[index] ?? 0) - (scores[index + wanted.length] ?? 0);
    if (sum > bestSum + 1e-6) [best, bestSum] = [index + 1, sum];
  }
  return best;
}
