import { pipeline, Readable } from 'node:stream';
import { type CsvError, parse } from 'csv-parse';
import { UsageError } from '../common/errors.js';
import { findLayout, isSpaced, type Layout, measureWidth } from './header.js';
import type { Source } from './rows.js';
import { respell } from './template.js';
import { countBreaks, isCodeFence, MAX_TEXT_BYTES, streamText } from './text.js';

const SAMPLE_CHARS = 60_000;
const UNCLOSED = 'has a quote that is not closed. Close it, and write a quote inside a quoted cell as ""';

/** Opens a CSV or a TSV. `names` are the columns that the user expects, in the user's spelling. */
export async function openDelimited(path: string, delimiters: string[], names: string[]): Promise<Source> {
  let sample = '';
  for await (const text of streamText(path)) if ((sample += text).length > SAMPLE_CHARS) break;
  const layout = findLayout(sample, delimiters, names);
  if (!layout) {
    const flaw = sample.includes('"') ? UNCLOSED : 'is empty. Give it a header and rows';
    throw new UsageError(`${path} ${flaw}.`);
  }
  const { header, below, delimiter } = layout;
  // With a quote left open in the header, the true delimiter finds no row, and another finds one column.
  if (header.width === 1 && /[,;\t]"[^"]*$/.test(header.cells.join())) {
    throw new UsageError(`Line ${header.line} of ${path} ${UNCLOSED}.`);
  }

  // A column without a name counts only if it holds something, as a data frame's index does.
  const headings = header.cells.slice(0, header.width).map((cell, index) => {
    const name = isSpaced(header) ? cell.trim().replace(/^"(.*)"$/, '$1') : cell;
    return name.trim() || (below.some(({ cells }) => cells[index]?.trim()) ? `column ${index + 1}` : '');
  });
  const twice = headings.find((name, index) => name && headings.indexOf(name) < index);
  if (twice) throw new UsageError(`Line ${header.line} of ${path} has two columns named "${twice}". Rename one.`);
  const columns = respell(headings.filter(Boolean), names);

  async function* read() {
    for await (const { line, record } of parseRecords(path, layout as Layout)) {
      if (record.some((cell, index) => !headings[index] && cell.trim())) {
        throw new UsageError(
          `Line ${line} of ${path} has more cells than the header on line ${header.line} has names. ` +
            `Put quotes round a cell that holds ${JSON.stringify(delimiter)}, name every column, or remove a title.` +
            (header.width === 1 ? ` If the table has one column, name it in the prompt: {{${columns.join()}}}` : ''),
        );
      }
      const texts = record.filter((_, index) => headings[index]);
      yield { line, cells: Object.fromEntries(columns.map((column, index) => [column, texts[index] ?? ''])) };
    }
  }
  return { columns, delimiter, read };
}

/** Gives the rows under the header that are not empty. */
async function* parseRecords(path: string, { header, delimiter }: Layout) {
  const parser = parse({
    delimiter,
    record_delimiter: '\n',
    from_line: header.line,
    ltrim: isSpaced(header),
    max_record_size: MAX_TEXT_BYTES,
    raw: true,
    relax_column_count: true,
    relax_quotes: true,
    // As an error of the stream, a flaw would drop the rows before it, and with them the count of lines.
    skip_records_with_error: true,
    on_skip: (error) => void parser.push({ error }),
  });
  // An error of the file reaches the loop below, through the parser.
  pipeline(Readable.from(streamText(path), { highWaterMark: 1 }), parser, () => {});

  let line = header.line;
  const refuse = (flaw: string) => new UsageError(`Line ${line} of ${path} ${flaw}.`);
  for await (const { record, raw, error } of parser as AsyncIterable<Parsed>) {
    if (error?.code === 'CSV_MAX_RECORD_SIZE') throw refuse(`is over ${MAX_TEXT_BYTES} bytes long, or ${UNCLOSED}`);
    if (error || record.some((cell) => isRunaway(cell, raw, delimiter))) throw refuse(UNCLOSED);
    if (line > header.line && measureWidth(record) > 0 && !isCodeFence(raw)) yield { line, record };
    line += countBreaks(raw);
  }
}

interface Parsed {
  record: string[];
  raw: string;
  error?: CsvError;
}

/** A stray quote, as in `5" nail`, is text. But one that opens a cell swallows all up to the next quote. */
const isRunaway = (cell: string, raw: string, delimiter: string) =>
  cell.startsWith('"') &&
  (cell.includes('\n') || cell.includes(delimiter)) &&
  !raw.includes(`"${cell.replaceAll('"', '""')}"`);
