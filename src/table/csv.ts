import { stringify } from 'csv-stringify/sync';
import { formatCell } from './template.js';

/** The library's own guard misses a formula after a space, and turns the text "-5" into no number. */
const FORMULA = /^[\t\r]|^[\s\p{C}]*[-=+@－＝＋＠]/u;
const NEGATIVE_NUMBER = /^-[.,]?\d[\d.,]*(e[-+]?\d+)?%?$/i;
const defuse = (text: string) => (FORMULA.test(text) && !NEGATIVE_NUMBER.test(text) ? `'${text}` : text);

const dollars = new Intl.NumberFormat('en', { useGrouping: false, maximumFractionDigits: 10 });

/** Gives a line for each row of results, whose last value is its cost. `inputDelimiter` is that of the batch's file. */
export async function* toCsv(rows: AsyncIterable<unknown[]>, inputDelimiter = ','): AsyncIterable<string> {
  const delimiter = inputDelimiter === '\t' ? ',' : inputDelimiter;
  // A spreadsheet may split at another delimiter than the file's, so a cell that holds one is quoted too.
  const options = { delimiter, record_delimiter: '\r\n', quote_record_delimiter: true, quoted_match: /[,;\t]/ };
  let mark = '\ufeff';
  for await (const row of rows) {
    const usd = row.at(-1);
    const values = typeof usd === 'number' ? row.with(-1, dollars.format(usd)) : row;
    yield mark + stringify([values.map(formatCell).map(defuse)], options);
    mark = '';
  }
}
