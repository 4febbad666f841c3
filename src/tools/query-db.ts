import { stat } from 'node:fs/promises';
import { fileURLToPath } from 'node:url';
import { z } from 'zod';
import { RetryableError, ToolError } from '../agent/errors.js';
import type { Tool } from '../agent/tool.js';
import { Deadline } from '../common/deadline.js';
import { checkOptions, is } from '../common/options.js';
import { builtIn, OVERRIDES, type Overrides, ownTimeout, PLACE } from './support/built-in.js';
import { type Place, placeFinder } from './support/place.js';
import { runInProcessGroup } from './support/process-group.js';
import type { Query } from './support/query-process.js';
import { explainingFailure } from './support/root.js';

const QUOTED_OR_COMMENT = /'[^']*'|"[^"]*"|`[^`]*`|\[[^\]]*\]|--.*|\/\*[^]*?(?:\*\/|$)/g;

// This check is not for safety. Without it, SQLite would run the first statement and silently drop the others.
function isOneStatement(sql: string): boolean {
  const statements = sql.replace(QUOTED_OR_COMMENT, ' ').split(';');
  return statements.filter((statement) => statement.trim()).length === 1;
}

const inputSchema = z.object({
  sql: z
    .string()
    .max(20_000, { abort: true })
    .refine(isOneStatement, 'Give exactly one SQL statement in each call')
    .describe("One statement in SQLite's dialect"),
});

export interface QueryDbOptions<Context = unknown> extends Overrides<typeof inputSchema> {
  /** The SQLite file. */
  file: Place<Context>;
  /** Default 200. */
  maxRows?: number;
}

/**
 * Runs one statement on a SQLite file, read-only and in a process of its own, for up to 15 s. The model can read every
 * table. An application may have the file open meanwhile. A result stops at `maxRows` or about 80,000 characters, a
 * text at 20,000 characters or a NUL, and a blob at 256 bytes.
 */
export function queryDb<Context = unknown>(options: QueryDbOptions<Context>): Tool {
  checkOptions('queryDb()', options, { file: is.required(PLACE), maxRows: is.count, ...OVERRIDES });
  const { file, maxRows = 200, timeout = '15 seconds', ...overrides } = options;
  const findFile = placeFinder('file', file);
  const limit = ownTimeout(timeout);
  return builtIn(overrides, {
    name: 'query_db',
    description:
      'Run one read-only SQL query on a SQLite database. To learn its tables and columns, first run: ' +
      `SELECT name, sql FROM sqlite_schema. Returns the column names, then at most ${maxRows} rows, one a line, ` +
      `so count and sum in SQL. A query is stopped after ${limit.text}.`,
    inputSchema,
    idempotent: true,
    timeout: limit.attemptMs,
    async run({ sql }, { context, signal }) {
      const path = await findFile(context);
      await explainingFailure(`The database ${path}`, () => stat(path));
      using deadline = new Deadline(limit.ms, signal);
      const result = await runQuery({ file: path, sql, maxRows }, deadline.signal);
      signal.throwIfAborted();
      if (result) return result;
      throw new ToolError(`The query was stopped after ${limit.text}. Narrow it, and check its joins.`);
    },
  });
}

/** Returns `undefined` if the signal stopped the query. */
async function runQuery(query: Query, signal: AbortSignal): Promise<string | undefined> {
  let result = '';
  let problem = '';
  const exit = await runInProcessGroup({
    file: process.execPath,
    args: [fileURLToPath(new URL('support/query-process.js', import.meta.url)), JSON.stringify(query)],
    signal,
    onStdout: (text) => (result += text),
    onStderr: (text) => (problem += text),
  });
  if (exit === 0) return result;
  if (signal.aborted) return undefined;
  const Failure = problem === 'database is locked' ? RetryableError : ToolError;
  throw new Failure(`The query failed: ${problem || `its process ended with ${exit}`}.`);
}
