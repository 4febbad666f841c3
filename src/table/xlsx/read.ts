import { UsageError } from '../../common/errors.js';
import { findColumns, nameByPlace } from '../columns.js';
import { findHeader, SAMPLE_ROWS, type SampleRow } from '../header.js';
import type { RowOptions, Source } from '../rows.js';
import { quoteAll } from '../template.js';
import { Archive } from './archive.js';
import { findMerges } from './merges.js';
import { readSheet, type SheetRow } from './sheet.js';
import { findSheet } from './workbook.js';

/** `names` are the columns that the user expects, in the user's spelling. */
export async function openSheet(path: string, names: string[], options: RowOptions): Promise<Source> {
  using archive = await Archive.open(path);
  const sheet = await findSheet(archive, options.sheet);
  const merges = await findMerges(archive, sheet.part);
  const name = `the sheet ${quoteAll([sheet.name])} of ${path}`;
  const others = options.sheet === undefined && sheet.others.length > 0 ? quoteAll(sheet.others) : undefined;
  const howToChoose = others ? ` For another, use --sheet with one of ${others}.` : '';

  const rows = await readSample(readSheet(path, sheet, merges));
  const likeliest = findHeader(rows, names);
  if (!likeliest) throw new UsageError(`There is nothing in ${name}.${howToChoose || ' Give it a header and rows.'}`);
  const sample = { name, unit: 'Row', rows, header: likeliest } as const;
  const { first, header, places, headings, notes } = await findColumns(sample, names, options);
  if (others) notes.push(`The rows are those of ${name}.${howToChoose}`);

  let hasHidden = false;
  async function* read() {
    for await (const { line, cells, isHidden } of readSheet(path, sheet, merges)) {
      if (line < first.line || (line === first.line && header !== false)) continue;
      if (isHidden && !hasHidden)
        notes.push(`Rows that are hidden or filtered out get a run too, as row ${line} does.`);
      hasHidden ||= isHidden;
      const named = places.flatMap((column, index) => (column ? [[column, cells.get(index) ?? '']] : []));
      const unnamed = [...cells].flatMap(([index, text]) => (places[index] ? [] : [[nameByPlace(index), text]]));
      yield { line, cells: Object.fromEntries([...named, ...unnamed]) };
    }
  }
  const columns = places.filter(Boolean);
  return { unit: 'Row', columns, headings, reading: { header }, notes, howToChoose, read };
}

async function readSample(all: AsyncIterable<SheetRow>): Promise<SampleRow[]> {
  const rows: SampleRow[] = [];
  for await (const { line, cells } of all) {
    const width = Math.max(...cells.keys()) + 1;
    const texts = Array.from({ length: width }, (_, index) => cells.get(index) ?? '');
    if (rows.push({ line, cells: texts, width, gaps: line - 1 - rows.length }) === SAMPLE_ROWS) break;
  }
  // A spreadsheet's own CSV pads its rows, and the search for a header counts on that.
  const widest = Math.max(...rows.map(({ width }) => width));
  return rows.map((row) => ({ ...row, cells: Array.from({ length: widest }, (_, index) => row.cells[index] ?? '') }));
}
