import { readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { connect } from '../../src/client/index.js';
import { sequence, toolCall } from '../../src/testing/index.js';
import { API_KEY, config, isAlive, openProject, until } from './project.js';

let project, client;
beforeAll(async () => (project = await openProject()));
afterAll(async () => {
  await client?.close();
  await project.close();
});

const workerPid = async () => (await project.json(['status'])).worker.pid;

/** A deploy learns from the server's list which runs are open, and that list lags. */
async function awaitListed(id, status) {
  client ??= await connect({ home: join(project.dir, '.longhaul') });
  const { agent } = await client.find(id);
  await until(async () => (await client.list({ agent, status })).some((run) => run.id === id));
}

async function call(tool, args = [], env = {}) {
  project.model.play(sequence([toolCall(tool)]));
  const { id, status, steps } = await project.json(['run', 'go', ...args], env);
  await awaitListed(id, status);
  return steps[0].calls[0].result;
}

async function startHeld(id, args = [], env = {}) {
  for (const file of ['go', 'starts']) rmSync(join(project.dir, file), { force: true });
  project.model.play(sequence([toolCall('hold')]));
  await project.json(['run', 'go', '--id', id, '--detach', ...args], env);
  await until(() => project.read('starts'));
  await awaitListed(id, 'running');
}

async function finishHeld(id) {
  project.write('go');
  const results = await project.results(id);
  await awaitListed(id, 'completed');
  return results;
}

test('another terminal, a missing key and a config that throws all leave the worker in place', async () => {
  const { worker } = await project.json(['up']);
  expect(await call('say', [], { PWD: '/', SHLVL: '9', TERM: 'dumb' })).toBe('first');
  project.write('broken.ts', 'const count: number = 1;\nthrow new Error(`no database`);');
  const [keyless, broken] = await Promise.all([
    project.cli(['run', 'go'], { ANTHROPIC_API_KEY: undefined }),
    project.cli(['up', '--config', 'broken.ts']),
  ]);
  expect([keyless.code, keyless.stderr]).toEqual([2, expect.stringMatching(/ANTHROPIC_API_KEY is not set/)]);
  expect([broken.code, broken.stderr]).toEqual([2, expect.stringMatching(/no database\n {2}in \S+broken.ts:2\n$/)]);
  expect(await workerPid()).toBe(worker.pid);
});

test('an edit to an imported file reaches the next run, while the old worker finishes its call', async () => {
  project.write('word.ts', "export const word: string = 'old';");
  project.write('longhaul.config.mjs', `import { word } from './word.js';${config('main', 'word')}`);
  await startHeld('draining');
  const old = await workerPid();
  project.write('word.ts', "export const word: string = 'new';");
  expect(await call('say')).toBe('new');
  expect([await finishHeld('draining'), project.read('starts')]).toEqual([['old'], 'x']);
  await until(() => !isAlive(old));
});

test('while a run is open only up changes the environment, and none of it reaches the disk', async () => {
  await startHeld('credentials', [], { FLAVOUR: 'vanilla' });
  expect(await call('env', [], { FLAVOUR: 'mint' })).toBe('vanilla');
  const lost = await project.cli(['run', 'go'], { LONGHAUL_TASK_QUEUE: 'elsewhere' });
  expect([lost.code, lost.stderr]).toEqual([2, expect.stringMatching(/LONGHAUL_TASK_QUEUE is not what/)]);
  await project.json(['up'], { FLAVOUR: 'mint' });
  expect(await call('env')).toBe('mint');
  await finishHeld('credentials');
  expect(project.stored().includes(API_KEY)).toBe(false);
});

test("a job's idle pool is no open run, so the next command changes the environment", async () => {
  expect(await call('env', ['--by', '12h'], { FLAVOUR: 'lemon' })).toBe('lemon');
  expect(await call('env', [], { FLAVOUR: 'plum' })).toBe('plum');
});

test('a config that open runs need is not dropped because it broke', async () => {
  project.write('other.mjs', config('other'));
  await startHeld('needy', ['--config', 'other.mjs']);
  project.write('other.mjs', '\nconst = ;');
  expect((await project.cli(['up'])).stderr).toMatch(/other.mjs:2\nOpen runs need its agents/);
  await finishHeld('needy');
  expect((await project.json(['up'])).agents).not.toContain('other');
});

test('stray errors in a tool leave the worker up, and the log has their places but not their words', async () => {
  expect([await call('stray'), await call('fail', ['--id', 'failing'])]).toEqual([
    'survived',
    expect.stringMatching(/failure/),
  ]);
  const { stdout } = await project.cli(['logs', '--json']);
  expect(stdout).toMatch(/nothing handled it.*longhaul.config.mjs:\d+/);
  expect(stdout).toMatch(/nothing caught it/);
  expect(stdout).not.toMatch(/confidential|taskToken|The worker ended/);
});

test('--version is that of the package, and after a verb it is only text', async () => {
  const { version } = JSON.parse(readFileSync('package.json', 'utf8'));
  expect((await project.cli(['--version'])).stdout).toBe(`${version}\n`);
  expect((await project.cli(['reject', 'nobody', 'call', '--reason', '--version'])).stderr).toMatch(/nobody/);
});

test('init writes a config that runs, and overwrites nothing', async () => {
  expect((await project.cli(['init'])).stderr).toMatch(/longhaul.config.mjs: it exists already/);
  rmSync(join(project.dir, 'longhaul.config.mjs'));
  expect(await project.json(['init'])).toEqual({ config: 'longhaul.config.ts' });
  project.model.play(sequence([toolCall('look_up_order', { order: 1042 })]));
  expect((await project.json(['run', 'where'])).steps[0].calls[0].result).toBe('{"usd":180,"state":"delivered"}');
});

test('a config may await at its top level in a package that is not a module', async () => {
  project.write('word.ts', "export const word: string = await Promise.resolve('awaited');");
  project.write('awaits.ts', `import { word } from './word.js';${config('awaits', 'word')}`);
  expect(await call('say', ['--config', 'awaits.ts'])).toBe('awaited');
});
