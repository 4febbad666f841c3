import { spawnSync } from 'node:child_process';
import { mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';

test('a write that finds room for only a part fails, and leaves the old file', () => {
  const cwd = mkdtempSync(join(tmpdir(), 'longhaul-'));
  writeFileSync(join(cwd, 'file'), 'old');
  const script = `const { writeDurably } = await import('${pathToFileURL('dist/history/payloads/durable-files.js').href}');
    await writeDurably('file', Buffer.alloc(100_000));`;
  // A limit on the size of files cuts a write short, as a full disk does.
  const limited = ['-c', 'ulimit -f 8 && exec "$0" --input-type=module -e "$1"', process.execPath, script];
  expect(spawnSync('sh', limited, { cwd, encoding: 'utf8' }).stderr).toContain('EFBIG');
  expect([readdirSync(cwd), readFileSync(join(cwd, 'file'), 'utf8')]).toEqual([['file'], 'old']);
  rmSync(cwd, { recursive: true });
});
