import { execFileSync } from 'node:child_process';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { listenAddress, settingsFrom } from '../../src/settings/settings.js';

test('.env reads with a BOM and CRLF, loses to the environment, and stays out of it', () => {
  const cwd = mkdtempSync(join(tmpdir(), 'longhaul-'));
  writeFileSync(join(cwd, '.env'), '\uFEFFLONGHAUL_TASK_QUEUE=file\r\n\r\nLONGHAUL_HOME=/file\r\n');
  const script = `const { readSettings } = await import('${pathToFileURL('dist/settings/settings.js').href}');
    console.log(readSettings().taskQueue, readSettings().home, process.env.LONGHAUL_TASK_QUEUE);`;
  const printed = execFileSync(process.execPath, ['--input-type=module', '-e', script], {
    cwd,
    env: { LONGHAUL_HOME: '/real' },
  });
  expect(printed.toString()).toBe('file /real undefined\n');
  rmSync(cwd, { recursive: true });
});

test("Temporal's settings select the user's own service, unless a home is named", () => {
  const embedded = { embedded: true, payloadDir: resolve('.longhaul/payloads') };
  expect(settingsFrom({ TEMPORAL_CLI_PATH: 'temporal', TEMPORAL_ADDRESS: '' })).toMatchObject(embedded);
  expect(settingsFrom({ TEMPORAL_PROFILE: 'cloud' })).toMatchObject({ embedded: false, payloadDir: undefined });
  expect(settingsFrom({ TEMPORAL_PROFILE: 'cloud' }, { home: '.longhaul' })).toMatchObject(embedded);
});

test.each(['LONGHAUL_ENCRYPTION_KEY', 'LONGHAUL_UI_URL', 'LONGHAUL_MAX_MODEL_REQUESTS'])(
  'a bad %s is refused by name',
  (name) => {
    expect(() => settingsFrom({ [name]: 'c2hvcnQ=' })).toThrow(name);
  },
);

test('a listener is on loopback unless its setting names another address', () => {
  const read = (value) => listenAddress(settingsFrom({ LISTEN: value }), 'LISTEN');
  expect(['9464', '0.0.0.0:80', '[::1]:80', ''].map(read)).toEqual([
    { host: '127.0.0.1', port: 9464 },
    { host: '0.0.0.0', port: 80 },
    { host: '::1', port: 80 },
    undefined,
  ]);
  for (const bad of [':80', '0', '70000', 'localhost:80', '10.0.0.1']) expect(() => read(bad)).toThrow('LISTEN');
});
