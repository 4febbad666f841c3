import { JSONParser, Tokenizer, TokenParser, TokenType } from '@streamparser/json';
import { errorMessage, UsageError } from '../common/errors.js';
import { parseJson } from '../common/json.js';
import { brief } from '../common/text.js';
import { isLongInteger, isRespelled } from './json-lines.js';
import type { Cells, Source } from './rows.js';
import { foldName, respellCells } from './template.js';
import { MAX_TEXT_BYTES, type Text } from './text.js';

const MAX_DEPTH = 200;
const CODE_FENCES = /^```\w*[ \t]*$/gm;

/** What the start of a text shows: one array, an object that spans lines, or an object on each line. */
export function findJsonShape(sample: string): 'array' | 'object' | 'lines' | undefined {
  const text = sample.replace(CODE_FENCES, '').trim();
  const [firstLine = '', nextLine] = text.split(/\n\s*/, 2);
  const isWholeLine = parseJson(firstLine) !== undefined;
  if (text.startsWith('{')) {
    if (isWholeLine) return nextLine === undefined ? undefined : 'lines';
    return nextLine !== undefined && /^\{\s*"[^"\n]*"\s*:/.test(text) && isJsonStart(`${firstLine}\n`)
      ? 'object'
      : undefined;
  }
  if (!text.startsWith('[')) return undefined;
  if (isWholeLine) return nextLine === undefined ? 'array' : undefined;
  // A prompt such as `[urgent] Call Ada` is no start of JSON. A flaw further down is reported as one of JSON.
  return /^\[\s*\{\s*"/.test(text) || isJsonStart(`${firstLine}\n`.slice(0, 1000)) ? 'array' : undefined;
}

function isJsonStart(text: string): boolean {
  const parser = new JSONParser();
  parser.onValue = () => {};
  try {
    parser.write(text);
    return true;
  } catch {
    return false;
  }
}

/** An item that is no object is the cell `item`. */
export const openJsonArray = (text: Text, names: string[], key?: string): Source => ({
  unit: 'Item',
  async *read() {
    let line = 0;
    for await (const item of parseItems(text, key)) {
      const isObject = typeof item === 'object' && !!item && !Array.isArray(item);
      yield { line: ++line, cells: respellCells(isObject ? (item as Cells) : { item }, names) };
    }
  },
});

/** Remembers how the latest number was written. */
class ExactTokenizer extends Tokenizer {
  digits = '';

  protected override parseNumber(digits: string): number {
    this.digits = digits;
    return Number(digits);
  }
}

/** Reads a piece at a time, so that only one item is in memory. */
async function* parseItems(text: Text, key?: string): AsyncGenerator {
  const tokenizer = new ExactTokenizer();
  const parser = new TokenParser({ paths: ['$.*'], keepStack: false });
  const items: unknown[] = [];
  let [count, depth, chars, field] = [0, 0, 0, ''];
  const refuseItem = (flaw: string) => new UsageError(`Item ${count + 1} of ${text.name} ${flaw}.`);

  parser.onValue = ({ value }) => {
    items.push(value);
    [count, chars] = [count + 1, 0];
  };
  tokenizer.onToken = (info) => {
    const { token, value } = info;
    if (depth === 0 && count === 0 && token !== TokenType.LEFT_BRACKET) throw notAnArray(text.name);
    if (token === TokenType.LEFT_BRACKET || token === TokenType.LEFT_BRACE) depth++;
    if (token === TokenType.RIGHT_BRACKET || token === TokenType.RIGHT_BRACE) depth--;
    if (depth > MAX_DEPTH) throw refuseItem(`is nested over ${MAX_DEPTH} deep. Flatten it`);
    if (token === TokenType.STRING) field = String(value);
    const { digits } = tokenizer;
    const isKey = () => depth === 2 && key !== undefined && foldName(field) === foldName(key);
    const staysText = token === TokenType.NUMBER && (isLongInteger(digits) || (isRespelled(digits) && isKey()));
    parser.write(staysText ? { token: TokenType.STRING, value: digits } : info);
  };

  try {
    for await (const piece of text.read()) {
      if ((chars += piece.length) > MAX_TEXT_BYTES) throw refuseItem(`is over ${MAX_TEXT_BYTES} bytes. Shorten it`);
      tokenizer.write(piece.replace(CODE_FENCES, ''));
      yield* items.splice(0);
    }
    tokenizer.end();
  } catch (error) {
    if (error instanceof UsageError) throw error;
    if (depth === 0 && count === 0) throw notAnArray(text.name);
    const cause = brief(errorMessage(error).replace(/ (at chunk position|in state) .*/s, ''), 100);
    throw new UsageError(`${text.name} is not JSON at item ${count + 1}: ${cause}. Fix that, or save it again.`);
  }
  if (depth > 0)
    throw new UsageError(`${text.name} is cut off at item ${count + 1}. Close its array, or save it again.`);
}

const notAnArray = (name: string) =>
  new UsageError(
    `${name} is not a JSON array. Give it the form [{…}, {…}], as jq .FIELD does for an array inside an object, ` +
      'and jq -s for objects that follow each other. For a prompt on each line, name it .txt.',
  );
