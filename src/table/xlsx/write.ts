/** Writes a workbook of one sheet, a row at a time. The libraries for that hold the whole sheet in memory. */
import { Readable } from 'node:stream';
import { ZipFile } from 'yazl';
import { head } from '../../common/text.js';
import { formatCell } from '../template.js';
import { toReference } from './reference.js';

/** The archive ends with this, until another program saves it. */
export const SIGNATURE = 'The results of a longhaul batch';
/** Excel takes a workbook with a longer cell for damaged. */
export const MAX_CELL_CHARS = 32_767;
const SHORTENED = '\n[Shortened to fit a cell. The CSV has all of it.]';
const PIECE_CHARS = 65_536;

const SCHEMAS = 'http://schemas.openxmlformats.org';
const LINKS = `${SCHEMAS}/officeDocument/2006/relationships`;
const MAIN = `xmlns="${SCHEMAS}/spreadsheetml/2006/main"`;
const XML = '<?xml version="1.0" encoding="UTF-8" standalone="yes"?>\n';
const STYLE = { text: 1, heading: 2 };

const declare = (part: string, type: string) =>
  `<Override PartName="/xl/${part}.xml" ContentType="application/vnd.openxmlformats-officedocument.spreadsheetml.${type}+xml"/>`;

const link = (targets: Record<string, string>) =>
  `<Relationships xmlns="${SCHEMAS}/package/2006/relationships">${Object.entries(targets)
    .map(([type, target]) => `<Relationship Id="${type}" Type="${LINKS}/${type}" Target="${target}"/>`)
    .join('')}</Relationships>`;

const PARTS = {
  '[Content_Types].xml': `<Types xmlns="${SCHEMAS}/package/2006/content-types">
    <Default Extension="rels" ContentType="application/vnd.openxmlformats-package.relationships+xml"/>
    <Default Extension="xml" ContentType="application/xml"/>
    ${declare('workbook', 'sheet.main')}${declare('styles', 'styles')}${declare('worksheets/sheet1', 'worksheet')}
  </Types>`,
  '_rels/.rels': link({ officeDocument: 'xl/workbook.xml' }),
  'xl/_rels/workbook.xml.rels': link({ worksheet: 'worksheets/sheet1.xml', styles: 'styles.xml' }),
  'xl/workbook.xml': `<workbook ${MAIN} xmlns:r="${LINKS}">
    <bookViews><workbookView/></bookViews>
    <sheets><sheet name="Results" sheetId="1" r:id="worksheet"/></sheets>
  </workbook>`,
  // The format 49 is "Text", so that `007` survives an edit too.
  'xl/styles.xml': `<styleSheet ${MAIN}>
    <fonts><font><sz val="11"/><name val="Calibri"/></font><font><b/><sz val="11"/><name val="Calibri"/></font></fonts>
    <fills><fill><patternFill patternType="none"/></fill><fill><patternFill patternType="gray125"/></fill></fills>
    <borders><border/></borders>
    <cellStyleXfs><xf/></cellStyleXfs>
    <cellXfs>
      <xf numFmtId="0" xfId="0"/>
      <xf numFmtId="49" xfId="0" applyNumberFormat="1"/>
      <xf numFmtId="49" xfId="0" applyNumberFormat="1" fontId="1" applyFont="1"/>
    </cellXfs>
    <cellStyles><cellStyle name="Normal" xfId="0" builtinId="0"/></cellStyles>
  </styleSheet>`,
};

export interface XlsxOptions {
  /** Hears the place of each cell that was too long, such as `C7`. */
  onShortened?: (cell: string) => void;
}

/** The first row is the header. */
export async function* toXlsx(rows: AsyncIterable<unknown[]>, options: XlsxOptions = {}): AsyncGenerator<Buffer> {
  const zip = new ZipFile();
  const output = zip.outputStream as Readable;
  const sheet = Readable.from(writeSheet(rows, options), { objectMode: false });
  sheet.on('error', (error) => output.destroy(error));
  for (const [name, xml] of Object.entries(PARTS)) zip.addBuffer(Buffer.from(XML + xml), name);
  zip.addReadStream(sheet, 'xl/worksheets/sheet1.xml');
  zip.end({ comment: SIGNATURE, forceZip64Format: false });
  try {
    yield* output;
  } finally {
    sheet.destroy();
  }
}

async function* writeSheet(rows: AsyncIterable<unknown[]>, { onShortened }: XlsxOptions): AsyncGenerator<string> {
  function writeCell(value: unknown, column: number, line: number): string {
    const place = toReference(column, line);
    if (typeof value === 'boolean') return `<c r="${place}" t="b"><v>${Number(value)}</v></c>`;
    // Excel keeps 15 digits of a number, which is too few for a long id.
    if (typeof value === 'number' && Math.abs(value) < 1e15) return `<c r="${place}"><v>${value}</v></c>`;
    let text = formatCell(value);
    if (text.length > MAX_CELL_CHARS) {
      text = head(text, MAX_CELL_CHARS - SHORTENED.length) + SHORTENED;
      onShortened?.(place);
    }
    const style = line === 1 ? STYLE.heading : STYLE.text;
    return (
      text && `<c r="${place}" s="${style}" t="inlineStr"><is><t xml:space="preserve">${escape(text)}</t></is></c>`
    );
  }

  let xml = `${XML}<worksheet ${MAIN}><sheetViews><sheetView workbookViewId="0">
    <pane ySplit="1" topLeftCell="A2" activePane="bottomLeft" state="frozen"/>
  </sheetView></sheetViews><sheetFormatPr defaultColWidth="18" defaultRowHeight="15"/><sheetData>`;
  let line = 0;
  for await (const values of rows) {
    line++;
    xml += `<row r="${line}">${values.map((value, column) => writeCell(value, column, line)).join('')}</row>`;
    if (xml.length < PIECE_CHARS) continue;
    yield xml;
    xml = '';
  }
  yield `${xml}</sheetData></worksheet>`;
}

const toCode = (char: string) => `_x${char.charCodeAt(0).toString(16).toUpperCase().padStart(4, '0')}_`;

/** XML has no control characters. Excel writes them as `_x0007_`, and so must escape a text of that form. */
const escape = (text: string) =>
  text
    .replace(/_(?=x[\da-f]{4})|(?![\t\n\r\x7f-\x9f])[\p{Cc}\ufffe\uffff]/giu, toCode)
    .replace(/[&<>\r]/g, (char) => `&#${char.charCodeAt(0)};`);
