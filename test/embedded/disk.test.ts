import { spawnSync } from 'node:child_process';
import { mkdtempSync, readdirSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { fullDiskNotice } from '../../src/embedded/disk.js';

const home = mkdtempSync(join(tmpdir(), 'longhaul-'));
afterAll(() => rmSync(home, { recursive: true }));

test('a home with room, or one that does not exist, gets no notice and no file', async () => {
  expect([await fullDiskNotice(home), await fullDiskNotice(join(home, 'none'))]).toEqual([undefined, undefined]);
  expect(readdirSync(home)).toEqual([]);
});

test.each([['status'], ['replay', 'missing.json']])('%s names a home that has no room', (...args) => {
  // A limit on the size of files stands in for a full disk, which only root could make.
  const command = ['-c', 'ulimit -f 1; exec "$@"', 'sh', process.execPath, resolve('dist/cli/main.js'), ...args];
  const { stdout, stderr } = spawnSync('/bin/sh', command, { env: { LONGHAUL_HOME: home }, encoding: 'utf8' });
  expect(stdout + stderr).toContain(`The disk that holds ${home} is full`);
});
