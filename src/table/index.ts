import { UsageError } from '../common/errors.js';
import { brief } from '../common/text.js';
import { contextProblem } from '../log/input.js';
import { openFolder } from './folder.js';
import { fillLabels, findLabelFlaw, listLabelColumns } from './labels.js';
import { type Cells, type Row, type RowOptions, type Rows, type Source, tooMany } from './rows.js';
import { openSource } from './source.js';
import { checkNames, fillTemplate, findName, formatCell, formatRow, listPlaceholders, readCell } from './template.js';
import { MAX_KEPT_CHARS, streamLines, type Text } from './text.js';

export type { Row, Rows } from './rows.js';
export { fillTemplate } from './template.js';

/** Checks and counts the rows of a table, a folder or a file of lines. `rows` then gives them, as often as asked. */
export async function openRows(path: string, given: RowOptions): Promise<Rows> {
  const options = { ...given, template: given.template?.trim() ? given.template : undefined, key: given.key?.trim() };
  const names = [...listPlaceholders(options.template), ...(options.key === undefined ? [] : [options.key])];
  names.push(...listLabelColumns(options.labels));
  const { withheld = [] } = options;
  const leak = withheld.find((column) => findName(names, column));
  if (leak)
    throw new UsageError(
      `The column ${leak} holds the right answers, so neither the prompt, --key nor --label may name it.`,
    );
  names.push(...withheld);
  const opened = await openSource(path, names, options);
  if (withheld.length > 0 && (opened === 'folder' || 'lines' in opened))
    throw new UsageError(`${path} has no columns to score by. Give a .csv, .tsv, .xlsx, .json or .jsonl file.`);
  if (opened === 'folder') return openFolder(path, options);
  if ('lines' in opened) return { ...(await openLines(opened.lines, options)), notes: opened.notes };
  return openTable(opened.name, opened.source, names, options);
}

async function openLines(source: Text, { template, key, labels, maxRows }: RowOptions): Promise<Rows> {
  const { name } = source;
  if (labels)
    throw new UsageError(`${name} has no columns for a label. Give a .csv, .tsv, .xlsx, .json or .jsonl file.`);
  if (template !== undefined || key !== undefined) {
    throw new UsageError(
      `Each line of ${name} is a whole prompt, so it takes no other prompt and no key. ` +
        "Use a .csv, .tsv, .xlsx, .json or .jsonl file, or put what the lines share in the agent's system prompt.",
    );
  }
  const { count, kept } = await scan(name, streamLines(source), maxRows, ({ text }) => text.length);
  if (count === 0) throw new UsageError(`${name} has no prompts. Put one on each line.`);
  return {
    count,
    rows: mapRows(
      () => kept ?? streamLines(source),
      ({ text }) => ({ prompt: text }),
    ),
  };
}

async function openTable(path: string, source: Source, names: string[], options: RowOptions): Promise<Rows> {
  const { template, maxRows, withheld = [] } = options;
  const { unit, delimiter, headings, reading = {}, notes, howToChoose = '' } = source;
  const columns = [...(source.columns ?? [])];
  const known = new Set(columns);
  const findKeyColumn = () => options.key && findName(columns, options.key);
  const hasPlaceholders = listPlaceholders(template).length > 0;

  const isShown = (column: string) => !findName(withheld, column);

  function toRow(cells: Cells): Row {
    if (withheld.length === 0) return toOpenRow(cells);
    const labels = withheld.map((column) => readCell(cells, findName(Object.keys(cells), column) ?? column));
    return {
      ...toOpenRow(Object.fromEntries(Object.entries(cells).filter(([column]) => isShown(column)))),
      withheld: labels,
    };
  }

  function toOpenRow(cells: Cells): Row {
    const keyColumn = findKeyColumn();
    const key = keyColumn ? formatCell(readCell(cells, keyColumn)).trim() : undefined;
    const row = { key, context: cells, labels: fillLabels(options.labels, cells) };
    if (template && hasPlaceholders) return { ...row, prompt: fillTemplate(template, cells) };
    const text = formatRow(cells, withheld.length > 0 ? columns.filter(isShown) : columns);
    return { ...row, prompt: template && text ? `${template}\n\n${text}` : text };
  }

  const keyLines = new Map<string, number>();
  function findFlaw({ key, prompt, context }: ReturnType<typeof toRow>, line: number): string | undefined {
    if (options.key !== undefined) {
      if (!key) return `has no key. Fill in its "${options.key}"`;
      const quoted = () => JSON.stringify(brief(key, 200));
      if (/\p{C}/u.test(key)) return `has a line break or an invisible character in its key ${quoted()}. Remove it`;
      const twin = keyLines.get(key);
      if (twin) return `repeats the key ${quoted()} of ${unit.toLowerCase()} ${twin}. Give each row its own`;
      keyLines.set(key, line);
    }
    if (!prompt.trim()) return 'would have an empty prompt. Fill in the row, or remove it';
    const problem = contextProblem(context);
    return problem && `is too long to be a run's context: ${problem}`;
  }

  const orNoHeader = reading.header === false ? '' : ', or add --no-header if that row is data';
  if (source.columns) checkNames(path, names, columns, `Use one of those${orNoHeader}.${howToChoose}`);
  let flaw: UsageError | undefined;
  const { count, kept } = await scan(path, source.read(), maxRows, ({ line, cells }) => {
    for (const column of Object.keys(cells)) if (!known.has(column) && known.add(column)) columns.push(column);
    const found = flaw ? undefined : (findFlaw(toRow(cells), line) ?? findLabelFlaw(options.labels, cells));
    if (found) flaw = new UsageError(`${unit} ${line} of ${path} ${found}.`);
    // A column that no line of JSON has is the better explanation, and only the end of the file shows that.
    if (flaw && names.every((name) => findName(columns, name))) throw flaw;
    return Object.values(cells).reduce((size: number, value) => size + formatCell(value).length + 16, 0);
  });
  if (count === 0) {
    const lack = source.columns ? 'a header but no rows. Add some, or --no-header if it is data' : 'no rows. Add some';
    throw new UsageError(`${path} has ${lack}.${howToChoose}`);
  }
  checkNames(path, names, columns);

  const shown = { columns: columns.filter(isShown), headings: headings?.filter((_, at) => isShown(columns[at] ?? '')) };
  const table = { ...shown, key: findKeyColumn(), template, delimiter, reading };
  return {
    table,
    count,
    notes,
    rows: mapRows(
      () => kept ?? source.read(),
      ({ cells }) => toRow(cells),
    ),
  };
}

/** The first pass. `check` throws for a bad item, and gives the size of a good one. */
async function scan<T>(name: string, items: AsyncIterable<T>, maxRows: number, check: (item: T) => number) {
  let kept: T[] | undefined = [];
  let count = 0;
  let size = 0;
  for await (const item of items) {
    if (++count > maxRows) throw tooMany(name, maxRows, 'rows');
    if ((size += check(item)) > MAX_KEPT_CHARS) kept = undefined;
    kept?.push(item);
  }
  return { count, kept };
}

const mapRows = <T>(read: () => T[] | AsyncIterable<T>, toRow: (item: T) => Row): AsyncIterable<Row> => ({
  async *[Symbol.asyncIterator]() {
    for await (const item of read()) yield toRow(item);
  },
});
