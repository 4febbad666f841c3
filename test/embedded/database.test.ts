import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { DatabaseSync } from '@photostructure/sqlite';
import { databaseIn } from '../../src/embedded/home.js';
import { startServer } from '../../src/embedded/index.js';

test('a database that never gave room back does so after its next start', async () => {
  const directory = mkdtempSync(join(tmpdir(), 'longhaul-test-'));
  const modes = [];
  for (const tuned of [false, true]) {
    await (await startServer({ directory, tuned })).stop();
    const database = new DatabaseSync(databaseIn(directory));
    modes.push(database.prepare('PRAGMA auto_vacuum').get().auto_vacuum);
    database.close();
  }
  rmSync(directory, { recursive: true });
  expect(modes).toEqual([0, 1]);
});
