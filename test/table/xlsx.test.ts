import { Readable } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { ZipFile } from 'yazl';
import { toXlsx } from '../../src/table/xlsx/write.js';
import { read, refusal } from './support.js';

function zip(parts) {
  const archive = new ZipFile();
  for (const [name, text] of Object.entries(parts)) archive.addBuffer(Buffer.from(text), name);
  archive.end();
  return buffer(archive.outputStream);
}

const links = (all) =>
  `<Relationships>${all.map(([type, to], n) => `<Relationship Id="r${n}" Type="http://x/${type}" Target="${to}"/>`).join('')}</Relationships>`;
const cell = (text) =>
  text === '' ? '<c/>' : text.startsWith('<') ? text : `<c t="inlineStr"><is><t>${text}</t></is></c>`;
const rows = (...all) => `<sheetData>${all.map((row) => `<row>${row.map(cell).join('')}</row>`).join('')}</sheetData>`;
const TABLE = rows(['id', 'body'], ['1', 'a']);

/** The style 1 has the `format`, which is a code or the id of one. */
function workbook(given, { format = 0, strings = '', settings = '', hidden = [], prefix = '' } = {}) {
  const sheets = Object.entries(typeof given === 'string' ? { One: given } : given);
  const list = sheets.map(
    ([name], n) => `<sheet name="${name}" r:id="r${n}" ${hidden.includes(name) ? 'state="hidden"' : ''}/>`,
  );
  const [id, code] = typeof format === 'number' ? [format, ''] : [164, format.replaceAll('"', '&quot;')];
  const parts = {
    'xl/workbook.xml': `<workbook>${settings}<sheets>${list.join('')}</sheets></workbook>`,
    ...Object.fromEntries(sheets.map(([, xml], n) => [`xl/s${n}.xml`, `<worksheet>${String(xml)}</worksheet>`])),
    'xl/strings.xml': `<sst>${strings}</sst>`,
    'xl/styles.xml': `<styleSheet><numFmts><numFmt numFmtId="164" formatCode="${code}"/></numFmts>
      <cellStyleXfs><xf numFmtId="9"/></cellStyleXfs><cellXfs><xf/><xf numFmtId="${id}"/></cellXfs>
      <dxfs><dxf><numFmt numFmtId="164" formatCode="0.000"/></dxf></dxfs></styleSheet>`,
  };
  return zip({
    ...Object.fromEntries(Object.entries(parts).map(([name, xml]) => [name, xml.replace(/<\/?/g, `$&${prefix}`)])),
    '_rels/.rels': links([['officeDocument', 'xl/workbook.xml']]),
    'xl/_rels/workbook.xml.rels': links([
      ...sheets.map((_, n) => ['worksheet', `/xl/s${n}.xml`]),
      ['sharedStrings', 'strings.xml'],
      ['styles', 'styles.xml'],
    ]),
  });
}

const open = async (bytes, options) => read('a.xlsx', await bytes, options);
const contexts = async (...file) => (await open(...file)).rows.map(({ context }) => context);
const show = async (xml, options) => (await contexts(workbook(rows(['id', 'v'], ['x', xml]), options)))[0].v;

test.each([
  [0, '0.30000000000000004', '0.3'],
  [0, '4006381333931', '4006381333931'],
  [0, '12345678901234567890', '12345678901234567890'],
  [0, '1.5E-3', '0.0015'],
  [0, '1E-7', '0.0000001'],
  [4, '1234.5', '1,234.50'],
  [9, '0.125', '13%'],
  [44, '-1234.5', '$(1,234.50)'],
  ['00000', '501', '00501'],
  ['0.0%', '0.125', '12.5%'],
  ['#,##0.00\\ [$€-407]', '1234.5', '1,234.50 €'],
  ['0.00;[Red]-0.00', '-1.005', '-1.01'],
  ['0 "days"', '3', '3 days'],
  ['(000) 000-0000', '2125550100', '(212) 555-0100'],
  [14, '46388', '2027-01-01'],
  [14, '46388.75', '2027-01-01'],
  [14, '59', '1900-02-28'],
  [31, '46388', '2027-01-01'],
  ['[$-F800]dddd\\,\\ mmmm\\ dd\\,\\ yyyy', '46388', '2027-01-01'],
  ['dd/mm/yyyy;@', '46389', '2027-01-02'],
  [22, '46388.395833333328', '2027-01-01T09:30:00'],
  [22, '46388.999999999', '2027-01-02T00:00:00'],
  [18, '0.75', '18:00:00'],
  [45, '0.0625', '30:00'],
  ['[h]:mm', '1.5', '36:00'],
  ['"unclosed', '2', '2'],
])('the format %j shows %s as %s', async (format, value, shown) => {
  expect(await show(`<c s="1"><v>${value}</v></c>`, { format })).toBe(shown);
});

test.each([
  ['<c t="b"><v>0</v></c>', 'FALSE'],
  ['<c t="e"><f>1/0</f><v>#DIV/0!</v></c>', '#DIV/0!'],
  ['<c t="str"><f>"00"&amp;7</f><v>007</v></c>', '007'],
  ['<c t="str"><f>""</f><v></v></c>', ''],
  ['<c><f>1-1</f><v>0</v></c>', '0'],
  ['<c t="s" s="1"><v>1</v></c>', 'Bold & 東京'],
  ['<c t="s"><v>0</v></c>', ''],
  ['<c t="inlineStr">\n <is><t> a_x000D_\nb _x005F_x0041_</t></is></c>', ' a\nb _x0041_'],
  ['<c t="d" s="1"><v>2027-01-01T00:00:00</v></c>', '2027-01-01'],
])('the cell %j is %j', async (xml, shown) => {
  const strings =
    '<si><t/></si><si><r><rPr><b/></rPr><t>Bold </t></r>\n<r><t>&amp; 東京</t></r><rPh><t>トウキョウ</t></rPh></si>';
  for (const prefix of ['', 'x:']) expect(await show(xml, { strings, format: 14, prefix })).toBe(shown);
});

test('dates may count from 1904, which changes no duration', async () => {
  const settings = '<workbookPr date1904="true"/>';
  expect(await show('<c s="1"><v>44926</v></c>', { format: 14, settings })).toBe('2027-01-01');
  expect(await show('<c s="1"><v>1.5</v></c>', { format: 46, settings })).toBe('36:00:00');
});

test('cells keep their places among gaps, and one without a name is kept', async () => {
  const at = (place, text) => cell(text).replace('<c', `<c r="${place}"`);
  const sheet = `<sheetData><row r="3">${at('B3', 'id')}${at('C3', 'note')}${cell('body')}</row>
    <row r="5" hidden="1">${at('B5', '1')}${at('D5', 'a')}${at('AA5', 'aside')}</row><row r="9"><c r="B9" s="1"/></row></sheetData>`;
  expect(await open(workbook(sheet), { key: 'id' })).toMatchObject({
    table: { columns: ['id', 'note', 'body', 'column 27'] },
    rows: [{ context: { id: '1', note: '', body: 'a', 'column 27': 'aside' } }],
    notes: [expect.stringMatching(/hidden .* row 5/)],
  });
});

test('a merged title is no header, and a cell merged down belongs to each of its rows', async () => {
  const sheet = rows(['Tickets of May'], ['team', 'body'], ['shop', 'a'], ['', 'b'], ['', 'c']);
  const merges = '<mergeCells><mergeCell ref="A3:A4"/><mergeCell ref="A1:B1"/></mergeCells>';
  expect((await open(workbook(sheet + merges))).prompts).toEqual([
    'team: shop\nbody: a',
    'team: shop\nbody: b',
    'team: \nbody: c',
  ]);
});

test('the sheet is the first that shows, or the one that is named', async () => {
  const sheet = (text) => rows(['body'], [text]);
  const book = await workbook({ Lists: sheet('l'), May: sheet('m'), June: sheet('j') }, { hidden: ['Lists'] });
  expect(await open(book, { template: '{{body}}' })).toMatchObject({
    prompts: ['m'],
    notes: [expect.stringMatching(/"May".*--sheet .* "June"/)],
  });
  expect((await open(book, { sheet: 'june' })).prompts).toEqual(['j']);
  expect((await open(book, { sheet: 'Lists', header: false })).prompts).toEqual(['body', 'l']);
  await expect(open(book, { sheet: 'July' })).rejects.toMatchObject(refusal(/"July".*"Lists", "May", "June"/));
  await expect(open(book, { key: 'id' })).rejects.toMatchObject(refusal(/no column "id".*--sheet/));
});

test('a workbook is known by its bytes', async () => {
  expect((await read('a.csv', await workbook(TABLE))).prompts).toEqual(['id: 1\nbody: a']);
});

/** Changes what the archive's index says of a part. The fields lie so many bytes before its name. */
async function declaring(field, value, part = 'xl/s0.xml') {
  const bytes = await workbook(TABLE);
  bytes.writeUInt32LE(value, bytes.lastIndexOf(part) - { size: 22, checksum: 30 }[field]);
  return bytes;
}
const OLD_OFFICE = Buffer.from('d0cf11e0a1b11ae10000', 'hex');
const formula = (value, options) => workbook(rows(['v'], [`<c><f>1+1</f><v>${value}</v></c>`]), options);

test.each([
  ['a.xlsx', /unpacks to over the limit/, () => declaring('size', 4e9)],
  ['a.xlsx', /limit of 200 MB/, () => declaring('size', 201e6, 'xl/strings.xml')],
  ['a.xlsx', /damaged/, () => declaring('size', 10)],
  ['a.xlsx', /checksum/, () => declaring('checksum', 1)],
  ['a.xlsx', /cut off/, async () => (await workbook(TABLE)).subarray(0, 900)],
  ['a.xlsx', /over the limit of 8 MB/, () => workbook(rows(['a'.repeat(9e6)]))],
  ['a.xlsx', /nested too deeply/, () => workbook('<a>'.repeat(200))],
  ['a.xlsx', /text of A1 is missing/, () => workbook(rows(['<c t="s"><v>5</v></c>']))],
  ['a.xlsx', /formula in A2 .* no stored result/, () => formula('')],
  ['a.xlsx', /formula in A2 .* no stored result/, () => formula('0', { settings: '<calcPr fullCalcOnLoad="1"/>' })],
  ['a.xlsx', /nothing in the sheet "One"/, () => workbook(rows())],
  ['a.xlsx', /Row 1 .* --no-header/, () => workbook(rows(['1', 'a'], ['2', 'b']))],
  ['a.xlsx', /is empty/, () => ''],
  ['a.xlsx', /password/, () => OLD_OFFICE],
  ['a.xls', /old format. Save it as .xlsx/, () => OLD_OFFICE],
  ['a.xls', /is a text.* save it as .xlsx/, () => '<table>\n<tr><td>a</td></tr>\n</table>'],
  ['a.ods', /OpenDocument.* .xlsx/, () => zip({ 'content.xml': '<a/>' })],
  ['a.zip', /not an Excel workbook/, () => zip({ 'a.csv': 'a' })],
])('%s is refused: %s', async (name, message, make) => {
  await expect(read(name, await make())).rejects.toMatchObject(refusal(message));
});

describe('a workbook of results', () => {
  const write = (all, options) => buffer(toXlsx(Readable.from(all), options));

  test('keeps text as text', async () => {
    const texts = ['007', '=1+1', ' <a> & "b"\n\tc 😀', '\x07 _x0041_', '1e5'];
    const bytes = write([
      ['text', 'value'],
      ...texts.map((text) => [text, 0.5]),
      [2 ** 53, { a: [true] }],
      [undefined, false],
    ]);
    expect(await contexts(bytes)).toEqual([
      ...texts.map((text) => ({ text, value: '0.5' })),
      { text: '9007199254740992', value: '{"a":[true]}' },
      { text: '', value: 'FALSE' },
    ]);
  });

  test('says where a text does not fit a cell', async () => {
    const shortened = [];
    const [{ a }] = await contexts(
      write([['a'], ['x'.repeat(40_000)]], { onShortened: (place) => shortened.push(place) }),
    );
    expect([shortened, a.length, a]).toEqual([['A2'], 32_767, expect.stringMatching(/x\n\[Shortened/)]);
  });

  test('fails if its rows do', async () => {
    async function* failing() {
      yield ['a'];
      throw new Error('The service has gone.');
    }
    await expect(write(failing())).rejects.toThrow('The service has gone.');
  });
});
