/** Turns a cell's value into the text that a spreadsheet shows, but for dates and times, which become ISO 8601. */
import { format, getFormatDateInfo, isDateFormat, isValidFormat, tokenize } from 'numfmt';

/** A workbook counts days from 1900, or from 1904 if it began on an old Mac. */
const DAYS_TO_1904 = 1462;

export interface CellFormat {
  number: (value: number) => string;
  text: (value: string) => string;
  /** For the few programs that store a date in ISO 8601, and not as a number. */
  date: (value: string) => string;
}

/** Excel rounds a long number to the width of its column, which would turn an id into 1.23E+11. */
function showWhole(value: number): string {
  const text = String(Number.isSafeInteger(value) ? value : Number(value.toPrecision(15)));
  return text.includes('e') ? format('General', value) : text;
}

export const GENERAL: CellFormat = { number: showWhole, text: (value) => value, date: (value) => value };

export function createFormat(given: string | undefined, is1904: boolean): CellFormat {
  if (!given || /^(general|@)$/i.test(given) || !isValidFormat(given)) return GENERAL;
  const tokens = tokenize(given);
  const has = (kind: string) => tokens.some(({ type }) => type === kind);
  // Padding only lines cells up. A currency's country does not change the separators in Excel, as it would here.
  const code = tokens
    .filter(({ type }) => type !== 'SKIP' && type !== 'FILL')
    .map(({ type, raw }) => (type === 'LOCALE' ? raw.replace(/-.*\]/, ']') : raw))
    .join('')
    .replaceAll('[$]', '');
  const text = has('TEXT') ? (value: string) => format(code, value) : GENERAL.text;
  if (!isDateFormat(given)) return { ...GENERAL, text, number: (value) => format(code, value).trim() };

  const { year, day, hours, seconds } = getFormatDateInfo(given);
  const clock = /s\.0/i.test(given) ? 'hh:mm:ss.000' : 'hh:mm:ss';
  if (!year && !day) {
    const time = hours && !has('DURATION') ? clock : code;
    return { ...GENERAL, text, number: (value) => format(time, value) };
  }
  const hasTime = hours || seconds;
  const iso = hasTime ? `yyyy-mm-dd"T"${clock}` : 'yyyy-mm-dd';
  return {
    text,
    number: (value) => format(iso, is1904 ? value + DAYS_TO_1904 : value),
    date: (value) => (hasTime ? value : value.slice(0, 10)),
  };
}
