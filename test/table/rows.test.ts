import { symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { toBlock } from '../../src/table/attach.js';
import { fillTemplate, openRows } from '../../src/table/index.js';
import { open, read, refusal, root, write } from './support.js';

const SORT = { template: 'Sort: {{ body }}', key: 'id' };
const table = (d) => `id${d}body\nT-1${d}"Lamp, broke;\n""A"""\n007${d}Café 5" {{id}}\n`;
const CLEAN = table(',');
const utf16 = (text) => Buffer.from(`\ufeff${text}`, 'utf16le');

test('a row that is the prompt has the order of the columns', async () => {
  expect((await read('years.csv', 'name,2024\nAda,7\n')).prompts).toEqual(['name: Ada\n2024: 7']);
  expect((await read('order.jsonl', '{"a":1,"b":2}\n{"b":4,"a":3}')).prompts).toEqual(['a: 1\nb: 2', 'a: 3\nb: 4']);
});

test('a row is a key, a prompt and a context', async () => {
  expect(await read('a.CSV', CLEAN, SORT)).toMatchObject({
    table: { columns: ['id', 'body'], delimiter: ',', ...SORT },
    count: 2,
    rows: [
      { key: 'T-1', prompt: 'Sort: Lamp, broke;\n"A"', context: { id: 'T-1', body: 'Lamp, broke;\n"A"' } },
      { key: '007', prompt: 'Sort: Café 5" {{id}}' },
    ],
  });
});

test.each(
  Object.entries({
    'a BOM': `\ufeff${CLEAN}`,
    'UTF-16 LE': utf16(table('\t')),
    'UTF-16 BE': utf16(CLEAN).swap16(),
    CRLF: CLEAN.replaceAll('\n', '\r\n'),
    CR: CLEAN.replaceAll('\n', '\r'),
    semicolons: `${table(';')};;\n\n`,
    'a sep line': `sep=|\n${table('|')}`,
    'empty columns': ',id,body,,\n,T-1,"Lamp, broke;\n""A""",,\n,,,,\n,007,Café 5" {{id}},,',
    'a code fence': `\`\`\`csv\n${CLEAN}\`\`\`\n`,
    'a title': `Tickets\n${CLEAN}`,
    'padded titles': `Tickets;\n"Of May;\nall";\n;\n${table(';')}`,
    'a title with a label': `Exported:,2027-01-01\n,\n${CLEAN}`,
    'two titles with labels': `Report:,Tickets\nPeriod:,May\n,\n${CLEAN}`,
    'a title with a comma': `Tickets, May\n\n${CLEAN}`,
    'a title with a comma, over semicolons': `Tickets, May\n${table(';')}`,
    'spaces round names': CLEAN.replace('id,body', ' id , body '),
    'spaces after commas': table(', '),
  }),
)('a file with %s gives the rows of a clean one', async (_, bytes) => {
  for (const options of [SORT, {}]) {
    expect((await read('b.csv', bytes, options)).rows).toEqual((await read('a.csv', CLEAN, options)).rows);
  }
});

test.each([
  ['a.csv', 'ID,Body\n 1 ,a', SORT, { key: '1', prompt: 'Sort: a', context: { id: ' 1 ', body: 'a' } }],
  ['a.jsonl', '{"ID":1,"Body":[2]}', SORT, { key: '1', prompt: 'Sort: [2]', context: { id: 1, body: [2] } }],
  ['a.ndjson', '{"id":1.10,"body":12345678901234567890}', SORT, { key: '1.10', prompt: 'Sort: 12345678901234567890' }],
  ['a.jsonl', '{"a":1.50,"b":null}', {}, { context: { a: 1.5, b: null } }],
  ['a.tsv', 'a\tb\n1,2\t3', {}, { prompt: 'a: 1,2\nb: 3' }],
  ['a.csv', 'a,b\n1', { template: 'Go.' }, { prompt: 'Go.\n\na: 1\nb: ' }],
  ['a.csv', 'body\nyes; no\nso; so', {}, { prompt: 'yes; no' }],
  ['a.csv', 'body\nyes, no\nso, so', { template: '{{body}}' }, { prompt: 'yes, no' }],
  ['a.csv', 'Kunde;Betrag, EUR\nA;1,50', {}, { context: { Kunde: 'A', 'Betrag, EUR': '1,50' } }],
  ['a.csv', ',body\n0,a', {}, { context: { 'column 1': '0', body: 'a' } }],
  ['a.csv', '__proto__,Größe cm\na,$&', { template: '{{__proto__}} {{größe cm}}' }, { prompt: 'a $&' }],
])('%s with %j', async (name, bytes, options, row) => {
  expect((await read(name, bytes, options)).rows[0]).toMatchObject(row);
});

test.each([
  ['a.csv', 'id,text\n1,body\n2,b', SORT, /no column "body".*"id", "text"/],
  ['a.csv', 'id,body\n1,a', { key: 'constructor' }, /no column "constructor"/],
  ['a.jsonl', '{"body":1}\n{"text":2}', SORT, /no column "id".*"body", "text"/],
  ['a.jsonl', '{"body":1}\n{"id":2}', SORT, /Line 1 .* no key/],
  ['a.csv', 'T\n\nid,body\nK,"a\nb"\n\nK ,b', SORT, /Line 7 .* "K" of line 4/],
  ['a.csv', 'id,body\n,a', SORT, /Line 2 .* no key/],
  ['a.csv', 'id,body\n1,', { template: '{{body}}' }, /Line 2 .* empty prompt/],
  ['a.csv', `id,body\n1,${'a'.repeat(7e6)}`, SORT, /Line 2 .* too long/],
  ['a.csv', Buffer.from('id,body\r1,a\r2,Café\r', 'latin1'), SORT, /Line 3 .* UTF-8/],
  ['a.csv', 'id,body\n1,a\n2,"b\n3,c\n', SORT, /Line 3 .* not closed/],
  ['a.csv', 'id,body\n1,"a\n2,"b"\n', SORT, /Line 2 .* not closed/],
  ['a.csv', 'id,body\n1,a,b\n2,c,d', {}, /Line 2 .* more cells/],
  ['a.csv', 'body\nyes, no\nso, so', {}, /Line 2 .* more cells/],
  ['a.csv', 'Betrag\n12,50\n13,40\n7,25', {}, /Line 2 .* more cells/],
  ['a.csv', 'id,body,\r\r\n1,a,note\r\r\n2,b,\r\r\n', {}, /Line 3 .* more cells/],
  ['a.csv', 'id,id\n1,2', { key: 'ID' }, /2 columns named "ID".*"id \(1\)", "id \(2\)"/],
  ['a.csv', 'id,body\n,\n', SORT, /a header but no rows/],
  ['a.csv', 'id,body\n1,\0', SORT, /Line 2 .* NUL/],
  ['a.csv', 'id,"body\n1,a\n', {}, /Line 1 .* not closed/],
  ['a.csv', '', SORT, /is empty/],
  ['a.csv', 'PK\x03\x04', SORT, /Excel/],
  ['a.xlsx', 'PK\x03\x04', SORT, /Excel/],
  ['a.csv', CLEAN, { sheet: 'May' }, /--sheet is for an .xlsx/],
  ['a.jsonl', '{"a":1}', { header: false }, /--no-header are for/],
  ['a.txt', 'one', { quotes: 'none' }, /--quotes is for/],
  ['a.pdf', '%PDF-1.4\n', {}, /is a PDF/],
  ['a.csv', CLEAN, { maxRows: 1 }, /over 1 rows/],
  ['a.jsonl', '{}\n', {}, /Line 1 .* empty prompt/],
  ['a.jsonl', '{"a":1}\n\n{"a":', {}, /Line 3 .* not JSON/],
  ['a.jsonl', '[1]\n[2]', {}, /not a JSON object/],
  ['a.txt', 'one', { key: 'id' }, /no key/],
  ['a.txt', ' \n', {}, /no prompts/],
])('mistake %# in %s is refused', async (name, bytes, options, message) => {
  await expect(read(name, bytes, options)).rejects.toMatchObject(refusal(message));
});

test('characters, line breaks and the count of lines hold across chunks', async () => {
  const text = `id,body\r\n${Array.from({ length: 9000 }, (_, n) => `${n},"€😀\r\n\r\n\r\n\r\n€€"\r\n`).join('')}`;
  expect(new Set((await read('a.csv', text, SORT)).prompts)).toEqual(new Set(['Sort: €😀\n\n\n\n€€']));
  const bad = Buffer.concat([Buffer.from(text), Buffer.from('x,é\r\n', 'latin1')]);
  await expect(read('a.csv', bad, SORT)).rejects.toMatchObject(refusal(/Line 45002 /));
});

test('any other file is a prompt for each line', async () => {
  const { table, rows } = await read('a.txt', ' a,b \r\n\r\nc\rd');
  expect([table, rows]).toEqual([undefined, [{ prompt: 'a,b' }, { prompt: 'c' }, { prompt: 'd' }]]);
});

test('a template leaves JSON alone, and finds nothing on a prototype', () => {
  expect(fillTemplate('{{"a": 1}} {"b":{{b}}}{{constructor}}', { b: 'x\r\ny' })).toBe('{{"a": 1}} {"b":x\ny}');
});

test('a folder is a row for each file that is visible and inside it', async () => {
  for (const name of ['in/b', 'in/a/c', 'in/d', 'in/e', 'in/.env', 'in/.git/x', 'outside']) write(name, 'a\r\nnote');
  for (const [link, to] of Object.entries({ f: 'b', out: '../outside', 'a/up': '..', me: 'me', env: '.env' })) {
    symlinkSync(to, join(root, 'in', link));
  }
  const { table, rows } = await open('in', { template: 'Read {{file}}' });
  expect(table).toEqual({ columns: ['file'], key: 'file', template: 'Read {{file}}' });
  expect(rows.map(({ key }) => key)).toEqual(['a/c', 'b', 'd', 'e', 'f']);
  expect(rows[0]).toMatchObject({ prompt: 'Read a/c', context: { file: 'a/c' } });
  expect((await toBlock(rows[0].attachment)).source.data).toBe('a\nnote');

  await expect(open('in')).rejects.toMatchObject(refusal(/Give a prompt/));
  await expect(open('in', { template: 'Go', maxRows: 4 })).rejects.toMatchObject(refusal(/over 4 files/));
  write('in/x.bin', '\0\0');
  write('in/y.txt', '');
  await expect(openRows(join(root, 'in'), { template: 'Go', maxRows: 9 })).rejects.toMatchObject(
    refusal(/x\.bin: it is not.*\n.*y\.txt: it is empty/),
  );
});

test.each([
  ['Question:\n\nWhat is A\nWhat is B', { 'Question:': 'What is A' }],
  ['Name:,Age\n\nBob,3\nAl,4', { 'Name:': 'Bob', Age: '3' }],
  ['Sales\n\n,2023\nNorth,1\nSouth,3', { 'column 1': 'North', 2023: '1' }],
])('a header may end in a colon, or name years: %j', async (text, first) => {
  expect((await read('a.csv', text, {})).rows.map(({ context }) => context)).toEqual([first, expect.anything()]);
});
