import { existsSync } from 'node:fs';
import type { DatabaseSyncInstance } from '@photostructure/sqlite';
import { databaseIn } from '../home.js';

const AUTO_VACUUM_FULL = 1;

async function withDatabase(home: string, work: (database: DatabaseSyncInstance) => void): Promise<void> {
  const { DatabaseSync } = await import('@photostructure/sqlite');
  // Temporal's schema has strings in double quotes.
  const database = new DatabaseSync(databaseIn(home), { timeout: 2000, enableDoubleQuotedStringLiterals: true });
  try {
    work(database);
  } finally {
    database.close();
  }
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
