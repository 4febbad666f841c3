import { execFile } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';

const BINARY = new URL('../../dist/embedded/server/binary.js', import.meta.url);
const MICROMAMBA = `#!/bin/sh
PATH=/usr/bin:/bin
echo fetch >> "$HOME/fetches"
sleep 1
mkdir -p "$5/bin"
echo program > "$5/bin/temporal"
`;

test('processes that start together on a new machine fetch the Temporal CLI once', async () => {
  const home = mkdtempSync(join(tmpdir(), 'longhaul-test-'));
  writeFileSync(join(home, 'micromamba'), MICROMAMBA, { mode: 0o755 });
  const script = `process.stdout.write(await (await import('${BINARY.href}')).findTemporalBinary())`;
  const env = { HOME: home, PATH: home };
  const find = () => promisify(execFile)(process.execPath, ['--input-type=module', '--eval', script], { env });
  try {
    const found = await Promise.all([find(), find(), find()]);
    expect(found.map(({ stdout }) => readFileSync(stdout, 'utf8'))).toEqual(Array(3).fill('program\n'));
    expect(readFileSync(join(home, 'fetches'), 'utf8')).toBe('fetch\n');
  } finally {
    rmSync(home, { recursive: true });
  }
});
