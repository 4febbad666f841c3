import { spawn, spawnSync } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { runCommand } from '../../src/tools/index.js';
import { cleanUp, folderWith, holdTimer, toolError, until, use } from './support.js';

const run = (command, options = {}, context = {}) => use(runCommand(options), { command }, context);

/** Leaves a child in the background that ignores SIGTERM, and writes down its pid. */
const STUBBORN = `trap '' TERM; sleep 60 & echo $! > new; echo started; mv new pid`;

function isRunning(cwd) {
  const pid = readFileSync(join(cwd, 'pid'), 'utf8').trim();
  const { stdout } = spawnSync('ps', ['-o', 'stat=', '-p', pid], { encoding: 'utf8' });
  return /^\s*[^Z\s]/.test(stdout);
}

test('reports output, errors and how the command ended', async () => {
  const cwd = folderWith();
  expect(await run('pwd; echo ой >&2; exit 73', { cwd })).toBe(`Exit code 73\n\nstdout:\n${cwd}\n\n\nstderr:\nой\n`);
  expect(await run('kill -9 $$')).toBe('Ended by SIGKILL');
});

test('gives the command no input to wait for', async () => {
  expect(await run('cat')).toBe('Exit code 0');
});

test('waits for no editor, whatever git is set to use and wherever a program looks for keys', async () => {
  const git = 'git -c user.name=A -c user.email=a@example.com -c core.editor="sleep 600; :"';
  const commit = `git init -q && ${git} commit --allow-empty`;
  expect(await run(commit, { cwd: folderWith() })).toMatch(/^Exit code 1[^]*-m/);
  expect(await run('cat <&2')).toBe('Exit code 0');
});

test('cuts output between characters', async () => {
  expect(await run('printf 😀😀😀😀', { maxOutput: 6 })).toMatch(/:\n😀\n\[4 characters.*\n😀$/);
});

test("passes on none of the worker's own variables", async () => {
  process.env.INNOCENT_NAME = 'secret';
  cleanUp(() => delete process.env.INNOCENT_NAME);
  const output = await run('env', { env: { GIVEN: 'yes' } });
  expect(output).toMatch(/^PATH=/m);
  expect(output).toMatch(/^GIVEN=yes/m);
  expect(output).not.toMatch(/secret/);
});

test('keeps the start and the end of a flood of output', async () => {
  const output = await run('echo first; yes | head -c 5000000; echo last', { maxOutput: 100 });
  expect(output).toMatch(/first[y\n]+\[4999911 characters were dropped.*[y\n]+last/);
});

test('stops what a finished command left in the background', async () => {
  const cwd = folderWith();
  expect(await run(STUBBORN, { cwd })).toMatch(/^Exit code 0[^]*started/);
  expect(isRunning(cwd)).toBe(false);
});

test('stops the whole group at the timeout, and reports the output so far', async () => {
  const [cwd, timeOut] = [folderWith(), holdTimer(1000)];
  const running = run(`${STUBBORN}; wait`, { cwd, timeout: '1 second' });
  await until(() => existsSync(join(cwd, 'pid')));
  timeOut();
  await expect(running).rejects.toMatchObject({
    name: 'UnknownOutcomeError',
    message: expect.stringMatching(/stopped after 1 s[^]*started/),
  });
  expect(isRunning(cwd)).toBe(false);
});

test('stops the whole group on cancel', async () => {
  const [cwd, cancel] = [folderWith(), new AbortController()];
  const running = run(`${STUBBORN}; wait`, { cwd }, { signal: cancel.signal });
  await until(() => existsSync(join(cwd, 'pid')));
  cancel.abort('cancelled');
  await expect(running).rejects.toBe('cancelled');
  expect(isRunning(cwd)).toBe(false);
});

test('stops the whole group when the worker is killed', async () => {
  const cwd = folderWith();
  // The worker kills itself from its event loop, since the command may be running before its watchdog is.
  const script = `
    const { runCommand } = await import(process.argv[1]);
    process.stdin.once('data', () => process.kill(process.pid, 'SIGKILL'));
    await runCommand().run({ command: process.argv[2] }, { signal: new AbortController().signal });`;
  const tools = new URL('../../dist/tools/index.js', import.meta.url).href;
  const command = `${STUBBORN.replace('sleep 60', 'sleep 200')}; wait`;
  const worker = spawn(process.execPath, ['--input-type=module', '-e', script, tools, command], { cwd });
  await until(() => existsSync(join(cwd, 'pid')));
  expect(isRunning(cwd)).toBe(true);
  worker.stdin.write('now');
  await until(() => !isRunning(cwd));
});

test('names a folder or a shell that is missing', async () => {
  const gone = join(folderWith(), 'gone');
  await expect(run('true', { cwd: gone })).rejects.toMatchObject(toolError(/folder .*gone: no such/));
  await expect(run('true', { shell: gone })).rejects.toMatchObject(toolError(/gone did not start/));
});

test('the shell is bash', async () => {
  const command = 'false &>/dev/null && echo PASSED; source <(echo A=set); [[ $A ]] && echo {a,b}';
  expect(await run(command)).toBe('Exit code 0\n\nstdout:\na b\n');
});
