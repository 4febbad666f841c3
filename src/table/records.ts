/** Parses a CSV or a TSV whose delimiter and quoting are known. */
import { pipeline, Readable } from 'node:stream';
import { type CsvError, parse } from 'csv-parse';
import type { Reading } from '../jobs/batch.js';
import { UsageError } from '../common/errors.js';
import { measureWidth } from './header.js';
import { countBreaks, isCodeFence, MAX_TEXT_BYTES, type Text } from './text.js';

export const UNCLOSED = 'has a quote that is not closed. Close it, and write a quote inside a quoted cell as ""';

export type Quotes = NonNullable<Reading['quotes']>;

export interface Dialect {
  delimiter: string;
  /** The line of the header, or of the first row. */
  from: number;
  isSpaced: boolean;
  /** The number of cells in that line. */
  width: number;
}

export interface Parsed {
  line: number;
  record: string[];
  /** The row as the file has it. */
  raw: string;
}

/** Gives the rows that are not empty. Unless it `isStrict`, a stray quote, as in `5" nail`, is text. */
export async function* parseRecords(
  text: Text,
  { delimiter, from, isSpaced }: Dialect,
  quotes: Quotes,
  { isStrict = false } = {},
): AsyncGenerator<Parsed> {
  const parser = parse({
    delimiter,
    record_delimiter: '\n',
    from_line: from,
    ltrim: isSpaced,
    max_record_size: MAX_TEXT_BYTES,
    quote: quotes === 'none' ? false : '"',
    raw: true,
    relax_column_count: true,
    relax_quotes: !isStrict,
    // As an error of the stream, a flaw would drop the rows before it, and with them the count of lines.
    skip_records_with_error: true,
    on_skip: (error) => void parser.push({ error }),
  });
  const pieces = quotes === 'backslash' ? hideEscapes(text) : text.read();
  // An error of the file reaches the loop below, through the parser.
  pipeline(Readable.from(pieces, { highWaterMark: 1 }), parser, () => {});

  let line = from;
  const refuse = (flaw: string) => new UsageError(`Line ${line} of ${text.name} ${flaw}.`);
  for await (const { record, raw, error } of parser as AsyncIterable<Parsed & { error?: CsvError }>) {
    if (error?.code === 'CSV_MAX_RECORD_SIZE') throw refuse(`is over ${MAX_TEXT_BYTES} bytes long, or ${UNCLOSED}`);
    if (error || record.some((cell) => isRunaway(cell, raw, delimiter))) throw refuse(UNCLOSED);
    if (measureWidth(record) > 0 && !isCodeFence(raw)) {
      yield { line, raw, record: quotes === 'backslash' ? record.map((cell) => cell.replaceAll('\0', '"')) : record };
    }
    line += countBreaks(raw);
  }
}

/** A stray quote that opens a cell swallows all up to the next quote. */
const isRunaway = (cell: string, raw: string, delimiter: string) =>
  cell.startsWith('"') &&
  (cell.includes('\n') || cell.includes(delimiter)) &&
  !raw.includes(`"${cell.replaceAll('"', '""')}"`);

/**
 * Turns `\"` into a NUL, which no text has. The parser's own `escape` misses a cell that is not quoted, and drops the
 * backslash of `C:\temp`.
 */
async function* hideEscapes(text: Text): AsyncGenerator<string> {
  let heldBack = '';
  for await (const piece of text.read()) {
    const whole = heldBack + piece;
    heldBack = '';
    yield whole.replace(/\\(["\\]|$)/g, (backslash, next: string) => {
      if (!next) heldBack = backslash;
      return next === '"' ? '\0' : next;
    });
  }
  yield heldBack;
}
