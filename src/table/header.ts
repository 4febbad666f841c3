/** Finds the delimiter and the header in the first lines of a table, which may have a title above it. */
import { parse } from 'csv-parse/sync';
import { isData, isHeading, looksLikeData } from './kinds.js';
import { findName } from './template.js';
import { countBreaks, isCodeFence } from './text.js';

/** A header is looked for in this many rows. */
export const SAMPLE_ROWS = 50;

export interface SampleRow {
  line: number;
  cells: string[];
  /** The number of cells up to the last that is not empty. */
  width: number;
  /** The number of empty rows above it. */
  gaps: number;
}

export interface Layout {
  delimiter: string;
  rows: SampleRow[];
  header: SampleRow;
}

export const measureWidth = (cells: string[]): number => cells.findLastIndex((cell) => cell.trim()) + 1;

/** A person types a space after each comma, and a spreadsheet does not. */
export const isSpaced = ({ cells, width }: SampleRow): boolean =>
  width > 1 && cells.slice(1, width).every((cell) => cell.startsWith(' '));

export const listBelow = (row: SampleRow, rows: SampleRow[]): SampleRow[] => rows.slice(rows.indexOf(row) + 1);

/** Python's csv module writes an empty line after every row, on Windows. */
const isDoubleSpaced = (rows: SampleRow[]) => rows.length > 2 && rows.every(({ gaps }, index) => gaps === index);

const hasLabel = ({ cells: [label = ''] }: SampleRow) => /:\s*$/.test(label);

/** A line such as `Exported:,2027-01-01`, or one of several that all begin with such a label. */
function isStamp(row: SampleRow, rows: SampleRow[]): boolean {
  const block = rows.filter(({ gaps }) => gaps === row.gaps);
  return hasLabel(row) && (/^\s*\d/.test(row.cells[1] ?? '') || (block.length > 1 && block.every(hasLabel)));
}

const hasWords = ({ cells }: SampleRow) => cells.some((cell) => /\p{L}/u.test(cell));

/** `names` are the columns that the user expects. Of delimiters that fit equally well, the first wins. */
export function findLayout(sample: string, delimiters: string[], names: string[]): Layout | undefined {
  const [hint, declared] = /^"?sep=([^"\n])"?[,;\t]*(?=\n)/i.exec(sample) ?? [''];
  const layouts = (declared ? [declared] : delimiters).flatMap((delimiter) => {
    const rows = parseSample(sample.slice(hint.length), delimiter);
    const header = findHeader(rows, names);
    return header ? { delimiter, rows, header } : [];
  });
  const compare = (a: number[], b: number[]) => a.map((mark, index) => (b[index] ?? 0) - mark).find(Boolean) ?? 0;
  return layouts.toSorted((a, b) => compare(rate(a, names), rate(b, names)))[0];
}

/** Marks for a layout, the most telling first. */
function rate({ delimiter, rows, header }: Layout, names: string[]): number[] {
  const below = listBelow(header, rows);
  const found = countNames(header, names);
  const isSplit = header.width > 1;
  const goesOn = isSplit && (below[0]?.cells.length ?? 0) > 1;
  // Only a named header proves that a file has one column, whose cells may then hold any other delimiter.
  const fitting = isSplit || found ? below.filter(({ cells }) => cells.length === header.cells.length).length : 0;
  // A comma is the likeliest to be part of the text, as in `1,50`.
  return [
    found,
    Number(goesOn),
    Number(isSplit),
    -header.line,
    fitting,
    header.cells.length,
    Number(isSplit && delimiter !== ','),
  ];
}

const countNames = ({ cells }: SampleRow, names: string[]) => names.filter((name) => findName(cells, name)).length;

export function findHeader(rows: SampleRow[], names: string[]): SampleRow | undefined {
  const isNamed = (row: SampleRow) => names.length > 0 && countNames(row, names) === names.length;
  const isTitle = (above: SampleRow, row: SampleRow) => {
    const isNarrower = above.width < row.width;
    const isApart = above.gaps < row.gaps && !isDoubleSpaced(rows);
    const isAlone = above.cells.filter((cell) => cell.trim()).length === 1;
    if (isNamed(row)) return isNarrower || isApart || isAlone || isSpaced(above);
    // Numbers above numbers are data, as `12,50` is in a table of one column.
    if (!rows.slice(rows.indexOf(row)).some(hasWords)) return false;
    if (isApart && isStamp(above, rows)) return true;
    if (isApart && isSpaced(above) && !isSpaced(row) && row.width > 1) return true;
    // Under a line of one cell, a sentence with a comma is a row of a table with one column.
    return isNarrower && (isApart || (isAlone && !isSpaced(row)));
  };
  const candidates = rows.filter((row, index) => rows.slice(0, index).every((above) => isTitle(above, row)));
  const named = candidates.filter(isNamed);
  if (named.length > 0) return named.find(({ width }) => width > 1) ?? named[0];
  const deep = rows.find((row) => isNamed(row) && standsAlone(row, rows, names));
  if (deep) return deep;
  // A header has rows of its own kind under it, unlike a lone row with a stray delimiter.
  const leadsRows = (row: SampleRow) => {
    const below = listBelow(row, rows);
    return below.filter(({ cells }) => cells.length >= row.width).length * 2 >= below.length;
  };
  return candidates.findLast((row) => leadsRows(row) && (row !== rows.at(-1) || !isSpaced(row))) ?? rows[0];
}

/** Under lines of its own width, a row that has the names may still be data that happens to hold those words. */
function standsAlone(row: SampleRow, rows: SampleRow[], names: string[]): boolean {
  const below = listBelow(row, rows);
  const hasRivals = below.some((other) => countNames(other, names) === names.length);
  return row.width > 1 && below.length > 0 && !hasRivals && !looksLikeData(row, below);
}

/** Words above numbers or dates, under a gap or labels as in a bank's statement, or under names of groups of columns. */
export function findLaterHeader(header: SampleRow, rows: SampleRow[]): SampleRow | undefined {
  return listBelow(header, rows).find((row) => {
    const above = rows.slice(0, rows.indexOf(row));
    const isApart = above.every(({ gaps }) => gaps < row.gaps) && !isDoubleSpaced(rows);
    const isUnderLabels = above.slice(above.indexOf(header)).every(hasLabel) && !hasLabel(row);
    const isUnderGroups = above.at(-1) === header && header.cells.slice(1, row.width).some((cell) => !cell.trim());
    const isFull = row.width >= Math.max(header.width, 2) && row.cells.slice(0, row.width).every((cell) => cell.trim());
    if (!(isApart || isUnderLabels || isUnderGroups) || !isFull) return false;
    const below = listBelow(row, rows);
    const hasDataAbove = listBelow(header, above).some((other) => !hasLabel(other) && isData(other, below));
    return isHeading(row, below) && !hasDataAbove;
  });
}

function parseSample(sample: string, delimiter: string): SampleRow[] {
  const records = parse(sample, {
    delimiter,
    record_delimiter: '\n',
    relax_column_count: true,
    relax_quotes: true,
    // The sample may end inside a quoted cell.
    skip_records_with_error: true,
  });
  const rows: SampleRow[] = [];
  let line = 1;
  for (const [index, cells] of records.entries()) {
    const width = isCodeFence(cells.join()) ? 0 : measureWidth(cells);
    if (width > 0 && rows.length < SAMPLE_ROWS) rows.push({ line, cells, width, gaps: index - rows.length });
    line += 1 + countBreaks(cells.join());
  }
  return rows;
}
