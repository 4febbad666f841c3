import { Readable } from 'node:stream';
import { toCsv } from '../../src/table/csv.js';

async function write(results, shape = {}) {
  const rows = Readable.from(results.map((result) => ({ key: 'k', prompt: 'p', status: 'completed', ...result })));
  return (await Readable.from(toCsv(rows, shape)).toArray()).join('');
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
