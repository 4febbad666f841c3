/** What the sheets of a workbook share: their names, the texts and the number formats. */
import { posix } from 'node:path';
import { getFormatFromId } from 'numfmt';
import { UsageError } from '../../common/errors.js';
import { findName, quoteAll } from '../template.js';
import { type Archive, type Attributes, MAX_SHEET_BYTES } from './archive.js';
import { CellText } from './cell-text.js';
import { type CellFormat, createFormat } from './format.js';

export interface Sheet {
  name: string;
  part: string;
  /** The names of the other sheets that are not hidden. */
  others: string[];
  strings: string[];
  /** By a cell's style. */
  formats: CellFormat[];
  /** The program that wrote it has left the formulas to whoever opens it. */
  isUncalculated: boolean;
}

export const isTrue = (attribute?: string): boolean => attribute === '1' || attribute === 'true';

/** Without a name, the first sheet that Excel shows. */
export async function findSheet(archive: Archive, wanted?: string): Promise<Sheet> {
  const { path } = archive;
  const main = (await readLinks(archive, '')).find(({ type }) => type === 'officeDocument')?.part;
  if (!main?.endsWith('.xml')) throw notAWorkbook(archive);
  const links = await readLinks(archive, main);
  const sheets: { name: string; part: string; isHidden: boolean }[] = [];
  const settings: Attributes = {};
  await archive.parse(main, {
    open(tag, attributes) {
      if (tag === 'workbookPr' || tag === 'calcPr') Object.assign(settings, attributes);
      if (tag !== 'sheet') return;
      const { name = '', state = 'visible' } = attributes;
      const id = Object.entries(attributes).find(([key]) => key.endsWith(':id'))?.[1];
      const link = links.find((each) => each.id === id && each.type === 'worksheet');
      if (link) sheets.push({ name, part: link.part, isHidden: state !== 'visible' });
    },
  });
  if (sheets.length === 0) throw notAWorkbook(archive);

  const names = sheets.map(({ name }) => name);
  const shown = sheets.filter(({ isHidden }) => !isHidden).map(({ name }) => name);
  const name = wanted === undefined ? shown[0] : findName(names, wanted);
  const sheet = sheets.find((each) => each.name === name);
  if (!sheet) {
    const lack = wanted === undefined ? 'that is not hidden' : quoteAll([wanted]);
    throw new UsageError(`${path} has no sheet ${lack}. Its sheets are ${quoteAll(names)}. Name one with --sheet.`);
  }
  archive.check(sheet.part, MAX_SHEET_BYTES);

  const findPart = (kind: string) => links.find(({ type, part }) => type === kind && archive.has(part))?.part;
  const [strings, styles] = [findPart('sharedStrings'), findPart('styles')];
  return {
    ...sheet,
    others: shown.filter((other) => other !== name),
    strings: strings ? await readStrings(archive, strings) : [],
    formats: styles ? await readFormats(archive, styles, isTrue(settings.date1904)) : [],
    isUncalculated: isTrue(settings.fullCalcOnLoad),
  };
}

function notAWorkbook(archive: Archive): UsageError {
  const kind = archive.has('content.xml')
    ? 'an OpenDocument file, such as .ods'
    : archive.has('xl/workbook.bin')
      ? 'a binary workbook (.xlsb)'
      : 'an archive or a document, not an Excel workbook';
  return new UsageError(`${archive.path} is ${kind}. Save the table as .xlsx, or as CSV in UTF-8.`);
}

/** The parts that one part refers to. */
async function readLinks(archive: Archive, from: string) {
  const folder = posix.dirname(from);
  const list = posix.join(folder, '_rels', `${posix.basename(from)}.rels`);
  const links: { id?: string; type: string; part: string }[] = [];
  if (!archive.has(list)) return links;
  await archive.parse(list, {
    open(_, { Id: id, Type: type, Target: target }) {
      if (type && target)
        links.push({ id, type: posix.basename(type), part: posix.resolve('/', folder, target).slice(1) });
    },
  });
  return links;
}

async function readStrings(archive: Archive, part: string): Promise<string[]> {
  const strings: string[] = [];
  const cell = new CellText();
  await archive.parse(part, {
    open: (tag) => cell.open(tag),
    text: (text) => cell.add(text),
    close: (tag) => (tag === 'si' ? strings.push(cell.take()) : cell.close(tag)),
  });
  return strings;
}

async function readFormats(archive: Archive, part: string, is1904: boolean): Promise<CellFormat[]> {
  const codes = new Map<number, string>();
  const ids: number[] = [];
  let list = '';
  await archive.parse(part, {
    open(tag, { numFmtId = '0', formatCode = 'General' }) {
      // Named styles and conditional formats have elements of the same names.
      if (tag === 'numFmts' || tag === 'cellXfs') list = tag;
      if (tag === 'numFmt' && list === 'numFmts') codes.set(Number(numFmtId), formatCode);
      if (tag === 'xf' && list === 'cellXfs') ids.push(Number(numFmtId));
    },
    close(tag) {
      if (tag === list) list = '';
    },
  });
  const formats = new Map(
    [...new Set(ids)].map((id) => [id, createFormat(codes.get(id) ?? getFormatFromId(id), is1904)]),
  );
  return ids.map((id) => formats.get(id) as CellFormat);
}
