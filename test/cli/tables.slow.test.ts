import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { text, textOf } from '../../src/testing/index.js';
import { until } from '../support/until.js';
import { openOffice } from './office.js';

let p;
beforeAll(async () => (p = await openOffice()));
afterAll(() => p.close());

/** Gives the list that each prompt from now on is added to. */
function listen() {
  const prompts = [];
  p.model.play(({ messages }) => (prompts.push(textOf(messages[0].content)), [text('=1+1')]));
  return prompts;
}

test('a table without a header goes in, and its workbook comes out and goes in again', async () => {
  const prompts = listen();
  p.write('bank.csv', '007,Tea\n008,Bus\n');
  const run = ['run', 'Sort:', '--each', 'bank.csv', '--id', 'bank'];
  expect(await p.cli(run)).toMatchObject({ code: 2, stderr: expect.stringContaining('--no-header') });
  expect((await p.cli([...run, '--no-header', '--first', '1'])).code).toBe(0);
  expect((await p.cli(run)).code).toBe(0);
  expect(prompts).toEqual(['Sort:\n\ncolumn 1: 007\ncolumn 2: Tea', 'Sort:\n\ncolumn 1: 008\ncolumn 2: Bus']);

  expect((await p.cli(['show', 'bank', '--xlsx', 'out.xlsx'])).code).toBe(0);
  expect(await p.json(['show', 'bank', '--xlsx', 'out.xlsx'])).toEqual({ file: 'out.xlsx', shortened: [] });
  for (const [file, cause] of [
    ['bank.csv', 'exists'],
    ['gone/out.xlsx', 'Cannot write'],
  ]) {
    expect(await p.cli(['show', 'bank', '--xlsx', file])).toMatchObject({
      code: 2,
      stderr: expect.stringContaining(cause),
    });
  }
  expect(p.read('bank.csv')).toBe('007,Tea\n008,Bus\n');

  const again = listen();
  await p.cli(['run', '{{column 1}} {{answer}}', '--each', 'out.xlsx', '--sheet', 'results']);
  expect(again.sort((a, b) => a.localeCompare(b))).toEqual(['007 =1+1', '008 =1+1']);
});

test('a schedule keeps how its table is read', async () => {
  const prompts = listen();
  p.write('bare.tsv', '1\t"Come in.\n2\tIt is 27"\n');
  const job = ['{{column 2}}', '--each', 'bare.tsv', '--no-header', '--quotes', 'none'];
  expect((await p.cli(['schedule', 'add', 'bare', '--cron', '@every 3s', ...job])).code).toBe(0);
  await until(() => new Set(prompts).size === 2);
  await p.cli(['schedule', 'remove', 'bare']);
  expect(new Set(prompts)).toEqual(new Set(['"Come in.', 'It is 27"']));
});

test('--label takes its value from a column, or from the name of a file', async () => {
  listen();
  p.write('shops.csv', 'id,shop\n1,north\n2,south\n');
  mkdirSync(join(p.dir, 'notes'));
  p.write('notes/a.txt', 'A note');
  await p.cli(['run', 'Row {{id}}', '--each', 'shops.csv', '--key', 'id', '--id', 'shops', '--label', 'of={{shop}}']);
  await p.cli(['run', 'Read', '--each', 'notes', '--id', 'notes', '--label', 'of={{file}}']);
  const find = (label) => until(async () => (await p.json(['list', '--label', label]))[0]?.id);
  expect([await find('of=south'), await find('of=a.txt')]).toEqual(['shops/2', 'notes/a.txt']);
});
