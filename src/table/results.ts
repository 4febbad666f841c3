/** The table of a batch's results, as the CSV and the workbook have it. */
import type { Table } from '../jobs/batch.js';
import type { Cells } from './rows.js';
import { foldName, readCell } from './template.js';
import { MAX_KEPT_CHARS } from './text.js';

/** Answers with more fields than this have data for names, as a record does. */
const MAX_FIELDS = 200;

export interface ResultRow {
  key: string;
  prompt: string;
  context?: unknown;
  status: string;
  text?: string;
  output?: unknown;
  error?: { type: string; message: string };
  interrupted?: string[];
  usd?: number;
}

/** A field of the schema that the model answers by. */
export interface Field {
  name: string;
  isRequired: boolean;
}

type Results = AsyncIterable<ResultRow> | ResultRow[];

interface Answers {
  fields: string[];
  /** Some answer does not fit the fields, and needs a column in which it is whole. */
  hasWhole: boolean;
  results: Results;
}

const isObject = (value: unknown): value is Cells => typeof value === 'object' && !!value && !Array.isArray(value);

/** Gives the header and then the values of each result. The last is the cost. */
export async function* tabulate(
  read: () => Results,
  { table, declared }: { table?: Table; declared?: Field[] },
): AsyncGenerator<unknown[]> {
  const { fields, hasWhole, results } = declared
    ? await surveyAnswers(read, declared)
    : { fields: [], hasWhole: true, results: read() };
  const known = new Set(fields);
  const fits = (output: unknown) =>
    isObject(output) && known.size > 0 && Object.keys(output).every((name) => known.has(name));
  const pick = (value: unknown, names: string[]) => names.map((name) => readCell(isObject(value) ? value : {}, name));

  const input = table?.columns.map((name, index) => table.headings?.[index] ?? name) ?? ['key', 'prompt'];
  yield nameColumns(input, fields, hasWhole);
  for await (const { key, prompt, context, status, text, output, error, interrupted, usd } of results) {
    const whole = output === undefined ? text : (output ?? 'null');
    yield [
      ...(table ? pick(context, table.columns) : [key, prompt]),
      status,
      ...pick(output, fields),
      ...(hasWhole ? [fits(output) ? undefined : whole] : []),
      [
        ...(error ? [`${error.type}: ${error.message}`] : []),
        ...(interrupted ? [`Interrupted: the outcome of the call ${interrupted.join(', ')} is unknown.`] : []),
      ].join(' '),
      usd === undefined ? undefined : Number(usd.toFixed(10)),
    ];
  }
}

/** A transform or a loose object gives other fields than the schema names, so only the answers can tell them. */
export async function surveyAnswers(read: () => Results, declared: Field[]): Promise<Answers> {
  const seen = new Set<string>();
  let kept: ResultRow[] | undefined = [];
  let [chars, hasAnswers, hasWhole, isSettled] = [0, false, false, true];
  for await (const result of read()) {
    if (kept && (chars += JSON.stringify(result).length) > MAX_KEPT_CHARS) kept = undefined;
    kept?.push(result);
    const { output, text, status } = result;
    isSettled &&= status === 'completed' || status === 'failed' || status === 'cancelled';
    if (output === undefined && text === undefined) continue;
    hasAnswers = true;
    if (!isObject(output)) hasWhole = true;
    else if (seen.size <= MAX_FIELDS) for (const name of Object.keys(output)) seen.add(name);
  }
  // A required field that no answer has is one that a transform has taken away.
  const named = declared.filter(({ name, isRequired }) => !hasAnswers || !isRequired || seen.has(name));
  const isRecord = seen.size > Math.max(MAX_FIELDS, declared.length);
  const fields = [...new Set([...named.map(({ name }) => name), ...(isRecord ? [] : seen)])];
  // A run that ends before a second pass may bring a new field.
  hasWhole ||= isRecord || fields.length === 0 || (!kept && !isSettled);
  return { fields, hasWhole, results: kept ?? read() };
}

function nameColumns(input: string[], fields: string[], hasWhole: boolean): string[] {
  const taken = new Set(input.map(foldName));
  function claim(name: string, prefix: string): string {
    if (taken.has(foldName(name))) return claim(prefix + name, prefix);
    taken.add(foldName(name));
    return name;
  }
  const [status = '', ...last] = ['status', 'error', 'usd'].map((name) => claim(name, 'run_'));
  const answers = fields.map((name) => claim(name, 'answer_'));
  return [...input, status, ...answers, ...(hasWhole ? [claim('answer', 'run_')] : []), ...last];
}
