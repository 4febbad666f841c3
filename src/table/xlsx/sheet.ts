/** Reads the rows of a sheet, one piece of its XML at a time. */
import { UsageError } from '../../common/errors.js';
import { Archive, type Attributes, damaged, MAX_SHEET_BYTES, tooLarge } from './archive.js';
import { CellText } from './cell-text.js';
import { GENERAL } from './format.js';
import { type Merge, Merges } from './merges.js';
import { parseReference, toReference } from './reference.js';
import { isTrue, type Sheet } from './workbook.js';

export interface SheetRow {
  line: number;
  /** By the index of their column. A sheet may have one cell in its 16,384th. */
  cells: Map<number, string>;
  isHidden: boolean;
}

/** Gives the rows that are not empty. */
export async function* readSheet(path: string, sheet: Sheet, merged: Merge[]): AsyncGenerator<SheetRow> {
  using archive = await Archive.open(path);
  const merges = new Merges(merged);
  const found: SheetRow[] = [];
  const text = new CellText();
  let row: SheetRow = { line: 0, cells: new Map(), isHidden: false };
  let cell: Attributes | undefined;
  let [column, chars, isFormula] = [-1, 0, false];

  function open(tag: string, attributes: Attributes): void {
    if (tag === 'row') {
      row = { line: Number(attributes.r) || row.line + 1, cells: new Map(), isHidden: isTrue(attributes.hidden) };
      column = -1;
    } else if (tag === 'c') {
      column = attributes.r ? parseReference(path, attributes.r).column : column + 1;
      [cell, isFormula] = [attributes, false];
    } else if (tag === 'f') isFormula = true;
    if (cell) text.open(tag);
  }

  function close(tag: string): void {
    text.close(tag);
    if (tag === 'c' && cell) {
      const shown = show(text.take(), cell);
      if (shown.trim()) row.cells.set(column, shown);
      cell = undefined;
    } else if (tag === 'row' && row.cells.size > 0) {
      merges.fill(row.line, row.cells);
      // A short sheet can refer to one long text a million times.
      for (const shown of row.cells.values()) chars += shown.length;
      if (chars > MAX_SHEET_BYTES) throw tooLarge(path, MAX_SHEET_BYTES);
      found.push(row);
    }
  }

  function show(value: string, { t: type = 'n', s: style }: Attributes): string {
    const place = () => toReference(column, row.line);
    // Libraries calculate nothing. They store no result, or a 0.
    if (isFormula && type === 'n' && (!value || (value === '0' && sheet.isUncalculated))) {
      throw new UsageError(
        `The formula in ${place()} of ${path} has no stored result. Open the file in Excel, so that it is calculated, and save it.`,
      );
    }
    if (!value) return '';
    const format = sheet.formats[Number(style ?? 0)] ?? GENERAL;
    if (type === 'b') return isTrue(value) ? 'TRUE' : 'FALSE';
    if (type === 'e') return value;
    if (type === 'd') return format.date(value);
    if (type === 'n') {
      // An id of 16 digits or more would be rounded.
      const isExact = Number.isFinite(Number(value)) && !(format === GENERAL && /^\d{16,}$/.test(value));
      return isExact ? format.number(Number(value)) : value;
    }
    const string = type === 's' ? sheet.strings[Number(value)] : value;
    if (string === undefined) throw damaged(path, `the text of ${place()} is missing`);
    return format.text(string);
  }

  const handler = { open, close, text: (piece: string) => text.add(piece) };
  for await (const _ of archive.parseInPieces(sheet.part, handler, MAX_SHEET_BYTES)) yield* found.splice(0);
}
