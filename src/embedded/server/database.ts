import { existsSync } from 'node:fs';
import type { DatabaseSyncInstance } from '@photostructure/sqlite';
import { errorMessage, UsageError } from '../../common/errors.js';
import { databaseIn } from '../home.js';

const AUTO_VACUUM_FULL = 1;

/** This file is there until the first start has made the whole schema. */
export const unfinishedMark = (home: string) => `${databaseIn(home)}.unfinished`;

export const hasDatabase = (home: string) => existsSync(databaseIn(home)) && !existsSync(unfinishedMark(home));

async function withDatabase<T>(home: string, work: (database: DatabaseSyncInstance) => T): Promise<T> {
  const { DatabaseSync } = await import('@photostructure/sqlite');
  // Temporal's schema has strings in double quotes.
  const database = new DatabaseSync(databaseIn(home), { timeout: 2000, enableDoubleQuotedStringLiterals: true });
  try {
    database.exec('PRAGMA fullfsync = ON');
    return work(database);
  } finally {
    database.close();
  }
}

/** Every column of every table, as one text to compare. */
export async function listColumns(home: string): Promise<string> {
  const query = `SELECT tables.name AS tableName, columns.name, columns.type
    FROM sqlite_schema tables, pragma_table_xinfo(tables.name) columns
    WHERE tables.type = 'table' AND tables.name NOT LIKE 'sqlite%' ORDER BY 1, 2`;
  return withDatabase(home, (database) => JSON.stringify(database.prepare(query).all())).catch((error: unknown) => {
    throw new UsageError(
      `Cannot read ${databaseIn(home)}: ${errorMessage(error)}. If it is damaged, restore a backup.`,
    );
  });
}

/** A database of 0.1.0 never gives room back. Rewriting it once, while no server has it open, changes that. */
export function makeShrinkable(home: string): Promise<void> {
  return withDatabase(home, (database) => {
    const { auto_vacuum: mode } = database.prepare('PRAGMA auto_vacuum').get() as { auto_vacuum: number };
    if (mode !== AUTO_VACUUM_FULL) database.exec('PRAGMA secure_delete = ON; PRAGMA auto_vacuum = FULL; VACUUM');
  });
}

/** The write-ahead log keeps earlier versions of rows, deleted ones too. This is safe while the server runs. */
export async function emptyWriteAheadLog(home: string): Promise<void> {
  if (!existsSync(`${databaseIn(home)}-wal`)) return;
  await withDatabase(home, (database) => database.exec('PRAGMA wal_checkpoint(TRUNCATE)'));
}

/**
 * The server writes a start's first events before it checks the id, and keeps them if it refuses the start. Its API
 * cannot reach them. This removes those of the given workflows, which nobody may be starting.
 */
export async function removeRefusedStarts(home: string, ids: Set<string>): Promise<void> {
  if (!existsSync(databaseIn(home))) return;
  await withDatabase(home, (database) => {
    database.exec('PRAGMA secure_delete = ON; PRAGMA busy_timeout = 10000');
    const unowned = database
      .prepare('SELECT shard_id, tree_id, data FROM history_tree WHERE tree_id NOT IN (SELECT run_id FROM executions)')
      .all() as { shard_id: number; tree_id: Uint8Array; data: Uint8Array }[];
    for (const { shard_id: shard, tree_id: tree, data } of unowned) {
      // The row names its owner as NAMESPACE:WORKFLOW:RUN, of which the first and the last are UUIDs.
      const [, id = ''] = /[\da-f-]{36}:(.+):[\da-f-]{36}/s.exec(Buffer.from(data).toString()) ?? [];
      for (const table of ids.has(id) ? ['history_node', 'history_tree'] : []) {
        database.prepare(`DELETE FROM ${table} WHERE shard_id = ? AND tree_id = ?`).run(shard, tree);
      }
    }
  });
}
