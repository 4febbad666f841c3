import { once } from 'node:events';
import { mkdirSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { text } from 'node:stream/consumers';
import { DatabaseSync } from '@photostructure/sqlite';
import { suits } from '../../src/embedded/server/version.js';
import { inOwnProject } from './project.js';

/** Puts longhaul's copy in the project's cache, and on PATH a CLI that claims another server and notes each start. */
function installBoth({ dir, env }) {
  const cache = process.platform === 'darwin' ? 'Library/Caches/longhaul' : '.cache/longhaul';
  const [own, other] = [join(dir, cache, 'temporal-1.7.0'), join(dir, 'bin/temporal')];
  for (const path of [own, other]) mkdirSync(dirname(path), { recursive: true });
  symlinkSync(env.TEMPORAL_CLI_PATH, own);
  const script = `#!/bin/sh
    [ "$1" = --version ] && echo 'temporal version 1.9.0 (Server 1.40.2, UI 2.60.0)' && exit
    echo start >> '${dir}/starts'
    exec '${own}' "$@"`;
  writeFileSync(other, script, { mode: 0o755 });
  Object.assign(env, { TEMPORAL_CLI_PATH: '', PATH: `${dirname(other)}:${env.PATH}` });
  return other;
}

async function listOnce(project, env) {
  const { code, stderr } = await project.cli(['list'], env);
  await project.cli(['down']);
  return code === 0 ? JSON.parse(project.read('.longhaul/server.json')).version : stderr;
}

test(
  "a CLI on PATH does not outrank longhaul's own, and one with another server is refused",
  inOwnProject(async (project) => {
    const other = installBoth(project);
    expect(await listOnce(project)).toBe('1.31.0');
    expect(await listOnce(project, { TEMPORAL_CLI_PATH: other })).toMatch(
      /server 1\.31\.0, and .* has server 1\.40\.2/,
    );
    expect(await listOnce(project)).toBe('1.31.0');
    expect(project.read('starts')).toBe('');
  }),
);

test(
  'a home that another server made stays with it',
  inOwnProject(async (project) => {
    const other = installBoth(project);
    expect(await listOnce(project, { TEMPORAL_CLI_PATH: other })).toBe('1.40.2');
    expect(await listOnce(project)).toBe('1.40.2');
    expect(project.read('starts')).toBe('start\nstart\n');
    rmSync(other);
    expect(await listOnce(project)).toMatch(/belongs to Temporal server 1\.40\.2.*TEMPORAL_CLI_PATH/);
  }),
);

test(
  'a home with no record opens only under a server that makes the same columns',
  inOwnProject(async (project) => {
    const forget = () => rmSync(join(project.dir, '.longhaul/server.json'));
    await listOnce(project);
    forget();
    expect(await listOnce(project)).toMatch(/^1\.\d+\.\d+/);
    forget();
    const database = new DatabaseSync(join(project.dir, '.longhaul/temporal.db'));
    database.exec('ALTER TABLE namespaces ADD COLUMN of_a_later_server TEXT');
    database.close();
    expect(await listOnce(project)).toMatch(/made by another Temporal server/);
  }),
);

test.each([
  ['1.31.4', true],
  ['1.32.0', false],
  ['1.3.1', false],
  ['1.31.0-150.0', false],
])('server %s suits a database of 1.31.0: %s', (version, expected) => expect(suits(version, '1.31.0')).toBe(expected));

test(
  'on Windows a command says so before it makes anything',
  inOwnProject(async (project) => {
    const pretend = "--import=data:text/javascript,Object.defineProperty(process,'platform',{value:'win32'})";
    for (const args of [['up'], ['run', 'hello'], ['list'], ['status'], ['down']]) {
      const child = project.spawn(args, [pretend]);
      const [stderr, [code]] = await Promise.all([text(child.stderr), once(child, 'exit')]);
      expect([code, stderr]).toEqual([2, expect.stringMatching(/does not run on Windows.*WSL/)]);
    }
    expect(project.read('.longhaul/.gitignore')).toBe('');
  }),
);
