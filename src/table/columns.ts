/** Settles the header of a CSV, a TSV or a sheet, and names its columns. */
import { UsageError } from '../common/errors.js';
import { findLaterHeader, isSpaced, listBelow, type SampleRow } from './header.js';
import { looksLikeData } from './kinds.js';
import { findEarlierReading, type RowOptions, type Source } from './rows.js';
import { quoteAll, respell } from './template.js';

export interface Columns {
  /** The header, or else the first row of data. */
  first: SampleRow;
  /** What the user or an earlier launch has said of it. */
  header?: boolean;
  /** A name for each place in a row. That of an empty column is empty. */
  places: string[];
  headings?: string[];
  notes: string[];
}

interface Sample extends Pick<Source, 'unit'> {
  name: string;
  rows: SampleRow[];
  /** The likeliest header. */
  header: SampleRow;
}

export const nameByPlace = (index: number): string => `column ${index + 1}`;

export async function findColumns(sample: Sample, names: string[], options: RowOptions): Promise<Columns> {
  const { name, unit, rows, header: likeliest } = sample;
  // A header that has the prompt's columns is proven. One that lacks them is refused for that.
  const isProven = names.length > 0 && !names.every((each) => /^column \d+$/i.test(each));
  const later = isProven ? undefined : findLaterHeader(likeliest, rows);
  const isDoubtful = !isProven && !later && looksLikeData(likeliest, listBelow(likeliest, rows));
  const header = options.header ?? (later || isDoubtful ? (await findEarlierReading(options)).header : undefined);
  if (header === false) {
    const places = Array.from({ length: Math.max(...rows.map(({ width }) => width)) }, (_, n) => nameByPlace(n));
    return { first: rows[0] ?? likeliest, header, places: respell(places, names), notes: [] };
  }

  const first = header ? likeliest : (later ?? likeliest);
  const place = `${unit} ${first.line} of ${name}`;
  const shown = quoteAll(first.cells.slice(0, Math.min(first.width, 6))) + (first.width > 6 ? ' and more' : '');
  if (isDoubtful && !header) {
    throw new UsageError(
      `${place} looks like data, not like a header: ${shown}. If it is data, add --no-header. If it names the ` +
        'columns, add --header. If the header is further down, name one of its columns in the prompt: {{name}}',
    );
  }
  const notes = [];
  if (first !== rows[0]) notes.push(`${place} is the header, and what is above it gets no run: ${shown}.`);
  else if (!isProven) notes.push(`${place} is the header: ${shown}. If it is data, use --no-header.`);
  return { first, header, notes, ...nameColumns(first, listBelow(first, rows), names) };
}

function nameColumns(header: SampleRow, below: SampleRow[], names: string[]) {
  // A column without a name counts only if it holds something, as a data frame's index does.
  const headings = header.cells.slice(0, header.width).map((cell, index) => {
    const name = isSpaced(header) ? cell.trim().replace(/^"(.*)"$/, '$1') : cell;
    return name.trim() || (below.some(({ cells }) => cells[index]?.trim()) ? nameByPlace(index) : '');
  });
  const taken = new Set<string>();
  const repeated = new Set(headings.filter((name) => name && (taken.has(name) || !taken.add(name))));
  // The first is numbered too, so that no prompt or tool gets one of several values without a word.
  const copies = new Map<string, number>();
  function number(name: string): string {
    copies.set(name, (copies.get(name) ?? 0) + 1);
    const numbered = `${name} (${copies.get(name)})`;
    return taken.has(numbered) ? number(name) : numbered;
  }
  const places = headings.map((name) => (repeated.has(name) ? number(name) : name));
  return { places: respell(places, names), headings: repeated.size > 0 ? headings.filter(Boolean) : undefined };
}
