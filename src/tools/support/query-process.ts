// Runs one query in a process of its own. SQLite blocks its thread, so only a process can be stopped in mid-query.
import { constants, DatabaseSync } from '@photostructure/sqlite';
import { errorMessage } from '../../common/errors.js';
import { head } from '../../common/text.js';

export interface Query {
  file: string;
  sql: string;
  maxRows: number;
}

const MAX_VALUE_LENGTH = 20_000;
const MAX_RESULT_LENGTH = 80_000;
const SHOWN_BLOB_BYTES = 256;

function answer({ file, sql, maxRows }: Query): string {
  const database = openReadOnly(file);
  const statement = database.prepare(sql);
  const columns = statement.columns().map(({ name }) => name);
  if (columns.length === 0) throw new Error('the database is read-only, and this statement returns no rows');
  statement.setReadBigInts(true);
  statement.setReturnArrays(true);
  return [JSON.stringify(columns), ...formatRows(statement.iterate(), maxRows)].join('\n');
}

function openReadOnly(file: string) {
  const database = new DatabaseSync(file, { readOnly: true, timeout: 5000 });
  database.exec('PRAGMA query_only = ON');
  // A read-only connection could still read other files with ATTACH, and write one with VACUUM INTO, which attaches.
  database.setAuthorizer((action) =>
    action === constants.SQLITE_ATTACH ? constants.SQLITE_DENY : constants.SQLITE_OK,
  );
  return database;
}

function formatRows(rows: Iterable<unknown[]>, maxRows: number): string[] {
  const lines: string[] = [];
  let length = 0;
  for (const row of rows) {
    if (lines.length === maxRows || length > MAX_RESULT_LENGTH) {
      return [...lines, `Only the first ${lines.length} rows are shown. Aggregate, filter, or go on with OFFSET.`];
    }
    const line = `[${row.map(formatValue).join(',')}]`;
    lines.push(line);
    length += line.length;
  }
  return [...lines, lines.length === 1 ? '1 row' : `${lines.length} rows`];
}

function formatValue(value: unknown): string {
  if (value instanceof Uint8Array) {
    const hex = `x'${Buffer.from(value.subarray(0, SHOWN_BLOB_BYTES)).toString('hex')}'`;
    return value.length > SHOWN_BLOB_BYTES ? `${hex} (cut from ${value.length} bytes)` : hex;
  }
  if (typeof value !== 'string') return String(value);
  const text = JSON.stringify(head(value, MAX_VALUE_LENGTH));
  return value.length > MAX_VALUE_LENGTH ? `${text} (cut from ${value.length} characters; use substr)` : text;
}

try {
  process.stdout.write(answer(JSON.parse(String(process.argv[2])) as Query));
} catch (error) {
  process.stderr.write(errorMessage(error));
  process.exitCode = 1;
}
