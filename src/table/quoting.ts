/** Finds how a CSV or a TSV writes quotes. The standard doubles them, but not every program follows it. */
import { UsageError } from '../common/errors.js';
import { type Dialect, type Parsed, parseRecords, type Quotes } from './records.js';
import { findEarlierReading, type RowOptions } from './rows.js';
import { countBreaks, type Text } from './text.js';

interface Quoting {
  quotes: Quotes;
  /** By the user, or by an earlier launch. */
  isGiven?: boolean;
  notes?: string[];
}

export async function findQuoting(text: Text, dialect: Dialect, options: RowOptions): Promise<Quoting> {
  if (options.quotes) return { quotes: options.quotes, isGiven: true };
  const found = (await findBackslashes(text, dialect)) ?? (await findBareQuotes(text, dialect));
  if (!found) return { quotes: 'double' };
  const { quotes } = await findEarlierReading(options);
  if (quotes) {
    const note = `The quotes of ${text.name} are read as at this batch's last launch, with --quotes ${quotes}.`;
    return { quotes, isGiven: true, notes: [note] };
  }
  if (found instanceof UsageError) throw found;
  return { quotes: found };
}

async function findBackslashes(text: Text, dialect: Dialect): Promise<Quotes | UsageError | undefined> {
  const fits = (quotes: Quotes) => isWhole(parseRecords(text, dialect, quotes, { isStrict: true }));
  // By the standard, a cell may well end in a backslash, as a Windows folder does.
  if (!(await contains(text, /\\"/)) || (await fits('double'))) return undefined;
  const refuse = (line: number) =>
    new UsageError(
      `Line ${line} of ${text.name} has \\", but the file does not write all its quotes and backslashes that way. ` +
        'If \\" stands for a quote, add --quotes backslash. If the backslash is text, add --quotes double.',
    );
  const isEscaped = await fits('backslash');
  if (isEscaped && !(await hasMixedBackslashes(text))) return 'backslash';
  // Where other quotes stand bare, as in JSON or code, a backslash is text.
  const isSuspect = ({ record }: Parsed) =>
    record.some((cell) => cell.includes('\\"') && (isEscaped || cell.startsWith('"')));
  const { found, stop } = await search(parseRecords(text, dialect, 'double'), isSuspect);
  return found ? refuse(found.line) : isEscaped && stop ? refuse(stop) : undefined;
}

/** Whether `\\` stands for one backslash is in doubt if others stand alone. */
async function hasMixedBackslashes(text: Text): Promise<boolean> {
  return (await contains(text, /\\\\/)) && contains(text, /[^\\]\\[^"\\]/);
}

/** Many programs write a TSV with no quoting at all, so a quote at the start of a cell may be text. */
async function findBareQuotes(text: Text, dialect: Dialect): Promise<Quotes | UsageError | undefined> {
  const { delimiter, width, from } = dialect;
  if (delimiter !== '\t' || width < 2 || !(await contains(text, /(^|[\t\n])"/))) return undefined;
  const { found, stop } = await search(parseRecords(text, dialect, 'double'), (row) => swallowsRows(row, width));
  if (stop) {
    const isRow = ({ line, record }: Parsed) => record.length === width && !(line === from && record.every(isQuoted));
    const bare = await search(parseRecords(text, dialect, 'none'), (row) => !isRow(row));
    return bare.found || bare.stop ? undefined : 'none';
  }
  return (
    found &&
    new UsageError(
      `Line ${found.line} of ${text.name} has a cell that starts with a quote, and the lines up to the next quote ` +
        'look like rows. If they are, add --quotes none. If they are one cell, add --quotes double.',
    )
  );
}

const isQuoted = (cell: string) => cell.startsWith('"');

function swallowsRows({ record, raw }: Parsed, width: number): boolean {
  if (!record.some((cell) => cell.includes('\n') && cell.includes('\t'))) return false;
  const counts = raw
    .replace(/\n$/, '')
    .split('\n')
    .filter(Boolean)
    .map((line) => line.split('\t').length);
  // A row may lack its last cells. Then a line that starts with a tab is likelier to be indented text.
  return (
    counts.every((count) => count === width) ||
    (counts.every((count) => count > 1 && count <= width) && !raw.includes('\n\t'))
  );
}

/** Gives the first row that matches, or else the line at which the file cannot be parsed, if there is one. */
async function search(rows: AsyncIterable<Parsed>, matches: (row: Parsed) => boolean) {
  let next = 1;
  try {
    for await (const row of rows) {
      if (matches(row)) return { found: row };
      next = row.line + countBreaks(row.raw);
    }
    return {};
  } catch (error) {
    if (error instanceof UsageError) return { stop: next };
    throw error;
  }
}

const isWhole = async (rows: AsyncIterable<Parsed>) => !(await search(rows, () => false)).stop;

/** For a pattern of up to three characters. It is much quicker than parsing. */
async function contains(text: Text, pattern: RegExp): Promise<boolean> {
  let last = '';
  for await (const piece of text.read()) {
    if (pattern.test(last + piece)) return true;
    last = piece.slice(-2);
  }
  return false;
}
