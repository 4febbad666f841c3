import { stringify } from 'csv-stringify/sync';
import type { Table } from '../batch/protocol.js';
import type { Cells } from './rows.js';
import { foldName, formatCell, readCell } from './template.js';

export interface ResultRow {
  key: string;
  prompt: string;
  context?: unknown;
  status: string;
  text?: string;
  output?: unknown;
  error?: { type: string; message: string };
  usd?: number;
}

/** The library's own guard misses a formula after a space, and turns the text "-5" into no number. */
const FORMULA = /^[\t\r]|^[\s\p{C}]*[-=+@－＝＋＠]/u;
const NEGATIVE_NUMBER = /^-[.,]?\d[\d.,]*(e[-+]?\d+)?%?$/i;
const defuse = (text: string) => (FORMULA.test(text) && !NEGATIVE_NUMBER.test(text) ? `'${text}` : text);

const dollars = new Intl.NumberFormat('en', { useGrouping: false, maximumFractionDigits: 10 });

/** Gives the header and then a line for each result. `fields` are those of the agent's typed answer. */
export async function* toCsv(
  results: AsyncIterable<ResultRow>,
  { table, fields }: { table?: Table; fields?: string[] },
): AsyncIterable<string> {
  const delimiter = table?.delimiter === '\t' ? ',' : (table?.delimiter ?? ',');
  // A spreadsheet may split at another delimiter than the file's, so a cell that holds one is quoted too.
  const options = { delimiter, record_delimiter: '\r\n', quote_record_delimiter: true, quoted_match: /[,;\t]/ };
  const toLine = (values: unknown[]) => stringify([values.map(formatCell).map(defuse)], options);
  const pick = (value: unknown, names: string[]) => names.map((name) => readCell(Object(value) as Cells, name));

  yield `\ufeff${toLine(nameColumns(table?.columns ?? ['key', 'prompt'], fields))}`;
  for await (const { key, prompt, context, status, text, output, error, usd } of results) {
    yield toLine([
      ...(table ? pick(context, table.columns) : [key, prompt]),
      status,
      ...(fields?.length ? pick(output, fields) : [output ?? text]),
      error && `${error.type}: ${error.message}`,
      usd === undefined ? '' : dollars.format(usd),
    ]);
  }
}

function nameColumns(input: string[], fields: string[] = []): string[] {
  const taken = new Set(input.map(foldName));
  function claim(name: string, prefix: string): string {
    if (taken.has(foldName(name))) return claim(prefix + name, prefix);
    taken.add(foldName(name));
    return name;
  }
  const [status = '', ...last] = ['status', 'error', 'usd'].map((name) => claim(name, 'run_'));
  const answers = fields.length > 0 ? fields.map((name) => claim(name, 'answer_')) : [claim('answer', 'run_')];
  return [...input, status, ...answers, ...last];
}
