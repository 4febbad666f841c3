import { UsageError } from '../common/errors.js';
import { findColumns, nameByPlace } from './columns.js';
import { findLayout, isSpaced } from './header.js';
import { findQuoting } from './quoting.js';
import { parseRecords, UNCLOSED } from './records.js';
import type { RowOptions, Source } from './rows.js';
import { readSample, type Text } from './text.js';

/** Opens a CSV or a TSV. `names` are the columns that the user expects, in the user's spelling. */
export async function openDelimited(
  text: Text,
  delimiters: string[],
  names: string[],
  options: RowOptions,
): Promise<Source> {
  const { name } = text;
  const sample = await readSample(text);
  // Without a header, the first row may start with a bare quote, which would hide all rows.
  const findWith = (start: string) => findLayout(start, delimiters, options.header === false ? [] : names);
  const layout = findWith(sample) ?? (options.header === false ? findWith(sample.replaceAll('"', "'")) : undefined);
  if (!layout) {
    throw new UsageError(`${name} ${sample.includes('"') ? UNCLOSED : 'is empty. Give it a header and rows'}.`);
  }
  // With a quote left open in the header, the true delimiter finds no row, and another finds one column.
  if (options.header !== false && layout.header.width === 1 && /[,;\t]"[^"]*$/.test(layout.header.cells.join())) {
    throw new UsageError(`Line ${layout.header.line} of ${name} ${UNCLOSED}.`);
  }

  const { delimiter } = layout;
  const { first, header, places, headings, notes } = await findColumns(
    { ...layout, name, unit: 'Line' },
    names,
    options,
  );
  const dialect = { delimiter, from: first.line, isSpaced: isSpaced(first), width: first.cells.length };
  const quoting = await findQuoting(text, dialect, options);
  const columns = places.filter(Boolean);
  const isNamed = (index: number) => (header === false ? index < dialect.width : places[index]);

  function refuseWide(line: number): UsageError {
    const quoteIt = `Put quotes round a cell that holds ${JSON.stringify(delimiter)}`;
    return new UsageError(
      header === false
        ? `Line ${line} of ${name} has more cells than line ${first.line}. ${quoteIt}, or remove a title.`
        : `Line ${line} of ${name} has more cells than the header on line ${first.line} has names. ` +
            `${quoteIt}, name every column, remove a title, or add --no-header if there is none.` +
            (first.width === 1 ? ` If the table has one column, name it in the prompt: {{${columns.join()}}}` : ''),
    );
  }

  async function* read() {
    for await (const { line, record } of parseRecords(text, dialect, quoting.quotes)) {
      if (line === first.line && header !== false) continue;
      if (record.some((cell, index) => !isNamed(index) && cell.trim())) throw refuseWide(line);
      const named = places.flatMap((column, index) => (column ? [[column, record[index] ?? '']] : []));
      const late = record.flatMap((cell, index) => (!places[index] && cell.trim() ? [[nameByPlace(index), cell]] : []));
      yield { line, cells: Object.fromEntries([...named, ...late]) };
    }
  }
  const reading = { header, quotes: quoting.isGiven ? quoting.quotes : undefined };
  return { unit: 'Line', columns, delimiter, headings, reading, notes: [...notes, ...(quoting.notes ?? [])], read };
}
