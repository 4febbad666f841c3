import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { chmodSync, existsSync, openSync, readdirSync, readFileSync, rmdirSync, symlinkSync } from 'node:fs';
import { resolve } from 'node:path';
import { explainNoSandbox } from '../../../src/tools/sandbox/advice.js';
import { checkSandbox } from '../../../src/tools/sandbox/index.js';
import { ifReadable } from '../../../src/tools/sandbox/paths.js';
import { describeWithSandbox } from '../../support/sandbox.js';
import { until } from '../../support/until.js';
import { cleanUp } from '../support.js';
import { sandboxWith, setEnv } from './support.js';

const processesNaming = (word) =>
  readdirSync('/proc').filter((pid) => ifReadable(() => readFileSync(`/proc/${pid}/cmdline`, 'utf8'))?.includes(word));
const daemon = (name) => `setsid sh -c 'touch up; sleep 60; : ${name}' & until [ -e up ]; do sleep 0.01; done`;

describeWithSandbox('the sandbox', () => {
  test('gives the exit code and both streams, with long output cut in the middle', async () => {
    const { run } = sandboxWith();
    expect(await run('echo out > /dev/stdout; echo err > /dev/stderr; exit 3')).toEqual({
      code: 3,
      stdout: 'out\n',
      stderr: 'err\n',
      timedOut: false,
    });
    expect((await run('seq 10000', { maxOutput: 20 })).stdout).toMatch(/^1\n2\n[^]*were dropped[^]*10000\n$/);
  });

  test('writes only to the copy and the scratch folder, and git can commit', async () => {
    const { run, at, root } = sandboxWith({ 'docs/a': 'a' });
    const { stdout } = await run(
      `for f in here ~/note ../beside ../docs/b; do touch $f && echo $f; done; git init -q; git add .; git commit -qm x; git log --format=%an`,
      { readOnly: [at('docs')] },
    );
    expect(stdout).toBe('here\n/tmp/note\nlonghaul\n');
    expect(['copy/here', 'scratch/note', 'git/HEAD'].map(at).every(existsSync)).toBe(true);
    expect([readdirSync(at('project')), readdirSync(root).includes('beside')]).toEqual([[], false]);
  });

  test('reads a read-only path, but nothing hidden in it and nothing beside it', async () => {
    const files = { 'docs/a': 'open', 'docs/state/db': 'MADEUP', 'docs/key': 'MADEUP', other: 'MADEUP' };
    const { run, at } = sandboxWith({ ...files, 'project/.env': 'MADEUP' });
    symlinkSync('docs', at('link'));
    const options = { readOnly: [at('link'), at('docs/state/db')], hidden: [at('link/state'), at('docs/key')] };
    expect((await run('cat ../link/a ../link/state/db ../docs/key ../other .env', options)).stdout).toBe('open');
  });

  test("has none of the worker's variables or powers", async () => {
    setEnv({ SOME_TOKEN: 'MADEUP' });
    const { stdout } = await sandboxWith().run(
      `env; cat /proc/1/environ; grep CapEff /proc/self/status
      [ -e /etc/shadow ] || [ -w /proc/sys/kernel/hostname ] || unshare -U true || echo closed`,
      { env: { GIVEN: 'yes' } },
    );
    expect(stdout).toMatch(/GIVEN=yes[^]*CapEff:\s0+\nclosed/);
    expect(stdout).not.toContain('MADEUP');
  });

  test('runs the programs on PATH, and shows nothing else around them', async () => {
    const script = '#!/bin/sh\ncat "$(dirname "$(readlink -f "$0")")/../lib/word"';
    const programs = { 'v1/bin/one': script, 'far/bin/two': script, 'app/node_modules/x/cli/three': script };
    const words = { 'v1/lib/word': '1', 'far/lib/word': '2', 'app/node_modules/x/lib/word': '3' };
    const secrets = ['v1/etc/npmrc', 'v1/credentials.toml', '.local/share/key', '.local/bin/.env', 'app/.env'];
    const madeUp = Object.fromEntries(secrets.map((path) => [path, 'MADEUP']));
    const { run, at } = sandboxWith({ ...programs, ...words, ...madeUp, 'app/node_modules/.bin/keep': '' });
    for (const path of Object.keys(programs)) chmodSync(at(path), 0o755);
    symlinkSync('v1', at('current'));
    symlinkSync(at('far/bin/two'), at('.local/bin/two'));
    symlinkSync('../x/cli/three', at('app/node_modules/.bin/three'));
    setEnv({
      PATH: [...['current/bin', '.local/bin', 'app/node_modules/.bin'].map(at), process.cwd(), process.env.PATH].join(
        ':',
      ),
    });
    const { stdout } = await run(`one; two; three; cat ${secrets.map(at).join(' ')} ${resolve('package.json')}`);
    expect(stdout).toBe('123');
  });

  test('leaves no process, whether the command ends, runs out of time or is cancelled', async () => {
    const { run, root, at } = sandboxWith();
    await run(daemon(root));
    expect(processesNaming(root)).toEqual([]);
    expect(await run(`${daemon(root)}; sleep 60`, {}, { timeoutMs: 200 })).toMatchObject({ timedOut: true });
    expect(processesNaming(root)).toEqual([]);
    const cancel = new AbortController();
    const running = run(`${daemon(root)}; touch waiting; sleep 60`, {}, { signal: cancel.signal });
    await until(() => existsSync(at('copy/waiting')));
    cancel.abort(new Error('cancelled'));
    await expect(running).rejects.toThrow('cancelled');
    expect(processesNaming(root)).toEqual([]);
  });

  test("passes on no descriptor of the worker's, and ends with the worker", async () => {
    const { sandbox, root, at } = sandboxWith({ secret: 'MADEUP' });
    const command = `cat /dev/fd/40 > seen; ${daemon(root)}; sleep 60`;
    const program = `const { runSandboxed } = await import('./dist/tools/sandbox/index.js');
      await runSandboxed(...${JSON.stringify([command, sandbox])}, { timeoutMs: 60000, signal: new AbortController().signal });`;
    const stdio = [...Array(40).fill('ignore'), openSync(at('secret'), 'r')];
    const worker = spawn(process.execPath, ['--input-type=module', '-e', program], { stdio });
    cleanUp(() => worker.kill('SIGKILL'));
    await until(() => existsSync(at('copy/up')));
    expect(readFileSync(at('copy/seen'), 'utf8')).toBe('');
    worker.kill('SIGKILL');
    await once(worker, 'exit');
    await until(() => processesNaming(root).length === 0, 30);
  });

  test('stops a command with too many processes', async () => {
    const result = await sandboxWith().run('for i in $(seq 12); do sleep 30 & done; wait', { maxProcesses: 5 });
    expect(result).toMatchObject({
      code: 137,
      timedOut: false,
      stderr: expect.stringMatching(/more than 5 processes/),
    });
  });

  test('throws when it fails itself, whatever a command prints', async () => {
    const { run, at } = sandboxWith();
    await expect(run('true', { cwd: at('missing') })).rejects.toThrow(/The sandbox failed.*missing/);
    await expect(run('true', { scratch: at('missing') })).rejects.toThrow(/The sandbox failed.*missing/);
    await expect(run('true', { env: { A: 'a\0b' } })).rejects.toThrow('NUL');
    expect((await run('echo bwrap: no >&2; exit 1')).code).toBe(1);
    rmdirSync(at('copy/.git'));
    symlinkSync(at('project'), at('copy/.git'));
    await expect(run('true')).rejects.toThrow('is a link');
  });
});

test.each([
  [{ readOnly: ['no/such/folder'] }, /no\/such\/folder was not found/],
  [{ readOnly: ['/'] }, /has its own \//],
  [{ network: ['https://example.com'] }, /Give a host/],
])('%j is refused', (options, message) => expect(checkSandbox(options)).rejects.toThrow(message));

test.each([
  ['spawn bwrap ENOENT', { platform: 'darwin' }, /only on Linux.*virtual machine/],
  ['spawn bwrap ENOENT', { platform: 'win32' }, /WSL 2/],
  ['spawn bwrap ENOENT', {}, /apt install bubblewrap/],
  ['bwrap: Unknown option --disable-userns', {}, /0\.8 or later/],
  ['bwrap: No permissions to create new namespace', { inContainer: true }, /seccomp=unconfined/],
  ['bwrap: setting up uid map: Permission denied', { needsProfile: true }, /AppArmor.*uid map/],
])('after "%s" on %j, the error gives the next step', (failure, machine, advice) => {
  expect(explainNoSandbox(failure, { platform: 'linux', ...machine })).toMatch(advice);
});
