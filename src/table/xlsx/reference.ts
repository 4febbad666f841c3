/** A cell's place, such as `AB12`. Columns count from 0, and rows from 1. */
import { damaged } from './archive.js';

const A = 'A'.charCodeAt(0);

export function parseReference(path: string, reference: string): { column: number; line: number } {
  const [, letters = '', digits] = /^([A-Z]{1,3})(\d+)$/.exec(reference.toUpperCase()) ?? [];
  if (!digits) throw damaged(path, 'a cell has no proper place');
  let column = 0;
  for (const letter of letters) column = column * 26 + letter.charCodeAt(0) - A + 1;
  return { column: column - 1, line: Number(digits) };
}

const toLetters = (column: number): string =>
  column < 0 ? '' : toLetters(Math.floor(column / 26) - 1) + String.fromCharCode(A + (column % 26));

export const toReference = (column: number, line: number): string => toLetters(column) + line;
