import { errorMessage, UsageError } from '../common/errors.js';
import type { Cells, Source } from './rows.js';
import { findName, respellCells } from './template.js';
import { isCodeFence, streamLines, type Text } from './text.js';

const STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|(-?\d[\d.eE+-]*)/g;

/** `names` are the columns that the user expects, in the user's spelling. */
export const openJsonLines = (source: Text, names: string[], key?: string): Source => ({
  unit: 'Line',
  async *read() {
    for await (const { line, text } of streamLines(source)) {
      if (isCodeFence(text)) continue;
      const refuse = (flaw: string) =>
        new UsageError(`Line ${line} of ${source.name} ${flaw}. Put one object on each line.`);
      let value: unknown;
      try {
        value = JSON.parse(text);
      } catch (error) {
        throw refuse(`is not JSON: ${errorMessage(error)}`);
      }
      if (!text.startsWith('{')) throw refuse('is not a JSON object');

      const row = /\d{16}/.test(text) ? parseKeeping(text, isLongInteger) : (value as Cells);
      const keyColumn = key && findName(Object.keys(row), key);
      if (keyColumn && typeof row[keyColumn] === 'number') row[keyColumn] = parseKeeping(text, isRespelled)[keyColumn];
      yield { line, cells: respellCells(row, names) };
    }
  },
});

export const isLongInteger = (number: string) => /^-?\d+$/.test(number) && !Number.isSafeInteger(Number(number));
export const isRespelled = (number: string) => String(Number(number)) !== number;

/** Parses valid JSON, and keeps as text the numbers that `keeps` picks. Node 20 shows a reviver no source. */
const parseKeeping = (json: string, keeps: (number: string) => boolean) =>
  JSON.parse(
    json.replace(STRING_OR_NUMBER, (token, number?: string) => (number && keeps(number) ? `"${number}"` : token)),
  ) as Cells;
