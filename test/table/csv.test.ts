import { Readable } from 'node:stream';
import { toCsv } from '../../src/table/csv.js';
import { tabulate } from '../../src/table/results.js';

async function write(results, { table, fields, optional = [] } = {}) {
  const read = () => results.map((result) => ({ key: 'k', prompt: 'p', status: 'completed', ...result }));
  const declared = fields?.map((name) => ({ name, isRequired: !optional.includes(name) }));
  return (await Readable.from(toCsv(tabulate(read, { table, declared }), table?.delimiter)).toArray()).join('');
}

test("the input's columns come first, and a name that is taken gets a prefix", async () => {
  const table = { columns: ['Status', 'team', '=x', 'constructor'], delimiter: ';' };
  const results = [
    { context: { Status: '007', team: 'a\nb' }, output: { team: ['x'], error: false }, usd: 1e-7 },
    { status: 'failed', error: { type: 'Refusal', message: 'No.' }, usd: 0 },
  ];
  expect((await write(results, { table, fields: ['team', 'error'] })).split('\r\n')).toEqual([
    "\ufeffStatus;team;'=x;constructor;run_status;answer_team;answer_error;error;usd",
    '007;"a\nb";;;completed;"[""x""]";false;;0.0000001',
    ';;;;failed;;;Refusal: No.;0',
    '',
  ]);
});

test('tabs become commas', async () => {
  expect(await write([], { table: { columns: ['a'], delimiter: '\t' } })).toBe('\ufeffa,status,answer,error,usd\r\n');
});

test.each([
  ['=1+1', "'=1+1"],
  ['  @a', "'  @a"],
  ['\r+1', `"'\r+1"`],
  ['-1+1', "'-1+1"],
  ['-1.5', '-1.5'],
  ['a;=1', '"a;=1"'],
])('the answer %j is no formula', async (text, cell) => {
  expect(await write([{ text }])).toBe(`\ufeffkey,prompt,status,answer,error,usd\r\nk,p,completed,${cell},,\r\n`);
});

test.each([
  ['a field that a transform adds', [{ total: 1, cents: 100 }], ['total,note,cents', '1,,100']],
  ['a field that a transform renames', [{ cents: 100 }], ['note,cents', ',100']],
  ["a loose object's fields, in any row", [{ total: 1 }, { total: 2, in: 'EUR' }], ['total,note,in', '1,,', '2,,EUR']],
  ['an object that became a number', [0], ['note,answer', ',0']],
  ['a list, a text and null', [{ total: 1 }, [2], 'x', null], ['total,note,answer', '1,,', ',,[2]', ',,x', ',,null']],
  ['no answer yet', [undefined], ['total,note', ',']],
])('the columns hold %s', async (_, outputs, lines) => {
  const results = outputs.map((output) => ({ output }));
  const csv = await write(results, { table: { columns: [] }, fields: ['total', 'note'], optional: ['note'] });
  expect(csv.match(/(?<=(status|completed),).*?(?=,error,usd|,,\r)/g)).toEqual(lines);
});

test('answers whose names are data stay whole in one column', async () => {
  const results = Array.from({ length: 300 }, (_, n) => ({ output: { total: n, [`sku${n}`]: 1 } }));
  const lines = (await write(results, { fields: ['total'] })).split('\r\n');
  expect([lines[0], lines[300]]).toEqual([
    '\ufeffkey,prompt,status,total,answer,error,usd',
    'k,p,completed,299,"{""total"":299,""sku299"":1}",,',
  ]);
});

test('columns that repeat keep their name', async () => {
  const table = { columns: ['Labels (1)', 'Labels (2)'], headings: ['Labels', 'Labels'] };
  expect(await write([{ context: { 'Labels (1)': 'a', 'Labels (2)': 'b' }, text: 'x' }], { table })).toBe(
    '\ufeffLabels,Labels,status,answer,error,usd\r\na,b,completed,x,,\r\n',
  );
});
