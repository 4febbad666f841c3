import { readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { DatabaseSync } from '@photostructure/sqlite';
// From the build, because a query runs in a process of its own.
import { queryDb } from '../../dist/tools/index.js';
import { cleanUp, folderWith, toolError, use } from './support.js';

const ENDLESS = 'with recursive n(i) as (select 1 union all select i + 1 from n)';

function shop(setUp = '') {
  const folder = folderWith();
  const file = join(folder, 'my shop?#.db');
  const application = new DatabaseSync(file);
  cleanUp(() => application.close());
  application.exec(`${setUp}; create table orders(id, note); insert into orders values (9007199254740993, 'чай')`);
  const query = (sql, options = {}, context = {}) => use(queryDb({ file, ...options }), { sql }, context);
  return { folder, file, application, query };
}

test('keeps integers exact, and shows blobs, nulls and columns of one name', async () => {
  const result = await shop().query("select id, note as id, x'00ff' as b, null as n, 1.5 as f from orders; -- a;b");
  expect(result).toBe(`["id","id","b","n","f"]\n[9007199254740993,"чай",x'00ff',null,1.5]\n1 row`);
});

test('lets the model find the schema', async () => {
  const { query } = shop();
  expect(await query('SELECT name, sql FROM sqlite_schema')).toMatch(/CREATE TABLE orders\(id, note\)/);
  expect(await query('pragma table_info(orders)')).toMatch(/"note"/);
});

test('sees the committed rows in the WAL of an application that is in the middle of a write', async () => {
  const { file, application, query } = shop('pragma journal_mode = wal; pragma wal_autocheckpoint = 0');
  application.exec("begin immediate; insert into orders values (2, 'not yet')");
  expect(statSync(`${file}-wal`).size).toBeGreaterThan(0);
  expect(await query('select count(*) from orders')).toMatch(/\[1\]/);
  application.exec('commit');
  expect(await query('select count(*) from orders')).toMatch(/\[2\]/);
});

test.each([
  'with x as (select 1) delete from orders returning id',
  'drop table orders',
  "vacuum into 'FOLDER/copy.db'",
  "attach 'FOLDER/other.db' as other",
  'pragma user_version = 7',
  'pragma journal_mode = wal',
  'pragma query_only = off',
  "select load_extension('FOLDER/x')",
  "select writefile('FOLDER/x', 'x')",
  "select readfile('FOLDER/x')",
])('refuses %s', async (sql) => {
  const { folder, file, query } = shop();
  const before = [readdirSync(folder), readFileSync(file)];
  const refusal = toolError(/read-?only|authoriz|no such function/);
  await expect(query(sql.replace('FOLDER', folder))).rejects.toMatchObject(refusal);
  expect([readdirSync(folder), readFileSync(file)]).toEqual(before);
});

test('refuses a second statement instead of dropping it', async () => {
  const { query } = shop();
  await expect(query('select 1; select 2')).rejects.toThrow(/exactly one/);
  expect(await query("select 'a;b' as x")).toMatch(/"a;b"/);
});

test('caps rows and values, and says so', async () => {
  const { query } = shop();
  expect(await query(`${ENDLESS} select i from n`, { maxRows: 2 })).toMatch(
    /^\["i"\]\n\[1\]\n\[2\]\nOnly the first 2 /,
  );
  const wide = await query(`${ENDLESS} select hex(zeroblob(50000)), zeroblob(9999) from n`);
  expect(wide).toMatch(/cut from 100000 characters.*cut from 9999 bytes[^]*Only the first 4 /);
});

test('stops a runaway query at the timeout, and on cancel', async () => {
  const { query } = shop();
  const sql = `${ENDLESS} select count(*) from n`;
  await expect(query(sql, { timeout: 500 })).rejects.toMatchObject(toolError(/stopped after 0.5 s/));
  const cancelled = query(sql, { timeout: '1 hour' }, { signal: AbortSignal.timeout(500) });
  await expect(cancelled).rejects.toMatchObject({ name: 'TimeoutError' });
});

test('names a missing file without creating it, and a file that is no database', async () => {
  const folder = folderWith({ text: 'hello '.repeat(99) });
  const query = (name) => use(queryDb({ file: join(folder, name) }), { sql: 'select * from sqlite_schema' });
  await expect(query('gone')).rejects.toMatchObject(toolError(/gone: no such file/));
  await expect(query('text')).rejects.toMatchObject(toolError(/not a database/));
  expect(readdirSync(folder)).toEqual(['text']);
});
