/** Tells the format of what `--each` names. A file's name is often wrong, so its content counts first. */
import { createReadStream } from 'node:fs';
import { stat } from 'node:fs/promises';
import { extname } from 'node:path';
import { errorMessage, UsageError } from '../common/errors.js';
import { detectMediaType, PDF } from '../common/media.js';
import { openDelimited } from './delimited.js';
import { findJsonShape, openJsonArray } from './json-array.js';
import { openJsonLines } from './json-lines.js';
import type { RowOptions, Source } from './rows.js';
import { openText, readSample, type Text } from './text.js';

const DELIMITERS: Record<string, string[]> = { '.csv': [',', ';', '\t'], '.tsv': ['\t', ',', ';'] };
const JSON_LINES = ['.jsonl', '.ndjson'];
const SPREADSHEETS = ['.xlsx', '.xlsm', '.xls', '.xlsb', '.ods', '.fods', '.numbers'];

/** The options that only some formats have. */
const MEANT_FOR = {
  sheet: '--sheet is for an .xlsx workbook',
  header: '--header and --no-header are for a .csv, .tsv or .xlsx file',
  quotes: '--quotes is for a .csv or .tsv file',
};

type Opened = 'folder' | { lines: Text; notes: string[] } | { name: string; source: Source };

/** `names` are the columns that the user expects, in the user's spelling. */
export async function openSource(path: string, names: string[], options: RowOptions): Promise<Opened> {
  const stats = path === '-' ? undefined : await stat(path).catch(failed(path));
  const extension = extname(path).toLowerCase();
  function refuseOptions(...unfit: (keyof typeof MEANT_FOR)[]): void {
    const given = unfit.find((name) => options[name] !== undefined);
    if (given) throw new UsageError(`${MEANT_FOR[given]}, and ${path} is none. Leave that out.`);
  }

  if (stats?.isDirectory()) {
    refuseOptions('sheet', 'header', 'quotes');
    return 'folder';
  }
  const isFile = !!stats?.isFile();
  if (!isFile && [...Object.keys(DELIMITERS), ...JSON_LINES, ...SPREADSHEETS].includes(extension)) {
    throw new UsageError(`${path} is a pipe or a device. Save the table to a file.`);
  }
  if (isFile && (await isWorkbook(path))) {
    refuseOptions('quotes');
    return { name: path, source: await (await import('./xlsx/read.js')).openSheet(path, names, options) };
  }

  const text = await openText(path, isFile);
  const { name } = text;
  const sample = await readSample(text);
  const shape = findJsonShape(sample);
  const delimiters = DELIMITERS[extension];
  if (delimiters && shape !== 'array' && shape !== 'object') {
    refuseOptions('sheet');
    return { name, source: await openDelimited(text, delimiters, names, options) };
  }

  const isPlain = shape !== 'array' && shape !== 'object' && ![...SPREADSHEETS, '.json'].includes(extension);
  const isLines = !JSON_LINES.includes(extension) && (isPlain || (await wasReadAsLines(sample, options)));
  if (!isLines && !shape && SPREADSHEETS.includes(extension)) {
    const flaw = sample
      ? 'is a text, not an .xlsx workbook. Open it and save it as .xlsx, or name it .csv'
      : 'is empty. Save it again';
    throw new UsageError(`${path} ${flaw}.`);
  }
  refuseOptions('sheet', 'header', 'quotes');
  const asBefore = `Each line of ${name} is a prompt, as at this batch's last launch. To read it as a table, use another id.`;
  if (isLines) return { lines: text, notes: isPlain ? [] : [asBefore] };
  const isJsonLines = shape === 'lines' || (!shape && JSON_LINES.includes(extension));
  return { name, source: (isJsonLines ? openJsonLines : openJsonArray)(text, names, options.key) };
}

const failed = (path: string) => (error: unknown) => {
  throw new UsageError(`Cannot read ${path}: ${errorMessage(error)}.`);
};

/** Refuses the documents that are neither a text nor an archive. */
async function isWorkbook(path: string): Promise<boolean> {
  const start = Buffer.concat(await createReadStream(path, { end: 4095 }).toArray().catch(failed(path)));
  const signature = start.toString('latin1', 0, 4);
  if (signature === '\xd0\xcf\x11\xe0') {
    throw new UsageError(
      /\.xls$/i.test(path)
        ? `${path} is in Excel's old format. Save it as .xlsx.`
        : `${path} is protected by a password, or is an old .xls file. Save a copy as .xlsx, without a password.`,
    );
  }
  if (start.includes('%PDF-') && (await detectMediaType(start)) === PDF) {
    throw new UsageError(`${path} is a PDF, not text. Attach it, or name its folder.`);
  }
  return signature === 'PK\x03\x04';
}

/** A batch that has a run for each line of this file keeps those runs. */
async function wasReadAsLines(sample: string, { template, key, findEarlier }: RowOptions): Promise<boolean> {
  const earlier = template === undefined && key === undefined ? await findEarlier?.() : undefined;
  const [firstLine = ''] = sample.trim().split('\n', 1);
  return !!earlier && !earlier.table && !!earlier.firstPrompt?.startsWith(firstLine.trim());
}
