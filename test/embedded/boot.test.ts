import { execFile, spawnSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, readFileSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { launchdAgent } from '../../src/embedded/boot/launchd.js';
import { systemdUnit } from '../../src/embedded/boot/systemd.js';

const AWKWARD = `50% "off" it's $HOME %h <a&b> \\`;
const JOB = { name: 'longhaul-x', directory: `/${AWKWARD}`, command: ['/node', AWKWARD], env: { PATH: AWKWARD } };
const hasVerifier = spawnSync('systemd-analyze', ['--version']).status === 0;

let root;
beforeEach(() => void (root = realpathSync(mkdtempSync(join(tmpdir(), 'longhaul-')))));
afterEach(() => rmSync(root, { recursive: true }));

function atBoot({ folder = AWKWARD, args = [], env = {}, dotEnv = '' }) {
  const cwd = join(root, folder);
  mkdirSync(cwd, { recursive: true });
  writeFileSync(join(cwd, '.env'), dotEnv);
  const command = [resolve('dist/cli/main.js'), 'up', '--at-boot', '--json', ...args];
  return new Promise<{ code; stdout; stderr }>((done) =>
    execFile(process.execPath, command, { cwd, env: { HOME: root, ...env } }, (error, stdout, stderr) =>
      done({ code: error?.code ?? 0, stdout, stderr }),
    ),
  );
}

test('the file has the home and no key, and a key that only the shell has is named', async () => {
  const env = { SEARCH_TOKEN: 'secret-of-the-shell', LONGHAUL_HOME: 'elsewhere' };
  const { path, notices } = JSON.parse((await atBoot({ env, dotEnv: 'ANTHROPIC_API_KEY=secret-of-the-file' })).stdout);
  const text = readFileSync(path, 'utf8');
  expect([path.startsWith(root), text.includes('elsewhere'), text.includes('secret')]).toEqual([true, true, false]);
  expect(notices).toEqual([expect.stringContaining("this shell's SEARCH_TOKEN. ")]);
});

test('a project keeps its one file, and another of the same name gets its own', async () => {
  const pathFor = async (folder) => JSON.parse((await atBoot({ folder })).stdout).path;
  const [first, again, other] = [await pathFor('a/shop'), await pathFor('a/shop'), await pathFor('b/shop')];
  expect([again === first, other === first]).toEqual([true, false]);
});

test.each([
  ['a service of your own', { env: { TEMPORAL_ADDRESS: '127.0.0.1:1' } }, 'longhaul worker'],
  ['a missing config', { args: ['--config', 'none.ts'] }, 'no config file'],
  ['a line break in the path', { folder: 'two\nlines' }, 'control character'],
  ['--foreground', { args: ['--foreground'] }, 'cannot be used with'],
])('%s is refused', async (_, how, words) => {
  expect(await atBoot(how)).toMatchObject({ code: 2, stderr: expect.stringContaining(words) });
});

test('a path stays text in a unit', () => {
  expect(systemdUnit(JOB, '/config').text.split('\n')).toEqual(
    expect.arrayContaining([
      String.raw`WorkingDirectory=/50%% "off" it's $HOME %%h <a&b> \/`,
      String.raw`Environment="PATH=50%% \"off\" it's $HOME %%h <a&b> \\"`,
      String.raw`ExecStart=/usr/bin/env "/node" "50%% \"off\" it's $$HOME %%h <a&b> \\"`,
    ]),
  );
});

test('a path stays text in a launchd agent', () => {
  const { text } = launchdAgent(JOB, '/home');
  expect(text.split(`50% "off" it's $HOME %h &#60;a&#38;b&#62; \\</string>`)).toHaveLength(4);
});

(hasVerifier ? describe : describe.skip)("with systemd's verifier", () => {
  test('the unit of a project with an awkward path raises no complaint', async () => {
    const { path } = JSON.parse((await atBoot({ env: { PATH: `/${AWKWARD}` } })).stdout);
    const env = { PATH: process.env.PATH, HOME: root, XDG_RUNTIME_DIR: root };
    const { status, stderr } = spawnSync('systemd-analyze', ['--user', 'verify', path], { env, encoding: 'utf8' });
    expect([status, stderr.split('\n').filter((line) => line.includes('longhaul'))]).toEqual([0, []]);
  });
});
