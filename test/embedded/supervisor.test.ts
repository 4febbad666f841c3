import { once } from 'node:events';
import { existsSync, rmSync, statSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { sequence, toolCall } from '../../src/testing/index.js';
import { config, isAlive, openProject, until } from './project.js';

let project;
afterEach(() => project.close());

const pidsOf = ({ supervisor, server, worker }) => [supervisor.pid, server.pid, worker.pid];

test('commands at the same moment share one private service, under a long path too, and down ends it', async () => {
  const home = 'deep '.repeat(30).trim();
  project = await openProject({ LONGHAUL_HOME: home });
  expect(await project.json(['status'])).toMatchObject({ supervisor: null, server: null, worker: null });
  expect(existsSync(join(project.dir, home))).toBe(false);

  const [first, second] = await Promise.all([project.json(['up']), project.json(['up'])]);
  expect(pidsOf(second)).toEqual(pidsOf(first));
  expect((await project.json(['status'])).notices).toEqual([]);
  expect(statSync(join(project.dir, home)).mode & 0o777).toBe(0o700);
  expect(project.read(`${home}/.gitignore`)).toBe('*\n');

  expect(await project.json(['down'])).toEqual({ stopped: true });
  await until(() => !pidsOf(first).some(isAlive));
  expect(await project.json(['down'])).toEqual({ stopped: false });
});

test('a killed worker is replaced, and its side effect is not repeated', async () => {
  project = await openProject();
  project.model.play(sequence([toolCall('hold')]));
  await project.json(['run', 'go', '--id', 'cut', '--detach']);
  const { worker } = await project.json(['status']);
  await until(() => project.read('starts'));
  process.kill(worker.pid, 'SIGKILL');
  expect(await project.results('cut')).toEqual([expect.stringMatching(/unknown/)]);
  expect(project.read('starts')).toBe('x');
});

test('a running call outlasts its server, and then its supervisor', async () => {
  project = await openProject();
  project.model.play(sequence([toolCall('hold')]));
  await project.json(['run', 'go', '--id', 'held', '--detach']);
  await until(() => project.read('starts'));
  const first = await project.json(['status']);
  process.kill(first.server.pid, 'SIGKILL');
  const second = await project.json(['up']);
  expect(second.worker).toEqual(first.worker);

  process.kill(second.supervisor.pid, 'SIGKILL');
  const third = await project.json(['up']);
  expect([isAlive(second.server.pid), third.server.address]).toEqual([false, first.server.address]);
  project.write('go');
  expect([await project.results('held'), project.read('starts')]).toEqual([['first'], 'x']);
  await until(() => !isAlive(first.worker.pid));

  process.kill(third.supervisor.pid, 'SIGKILL');
  await project.cli(['down']);
  expect(pidsOf(third).filter(isAlive)).toEqual([]);
});

test('after a reboot that gave its port away, up carries on a run from another config', async () => {
  project = await openProject();
  project.write('other.mts', config('other', "'from other'"));
  project.model.play(sequence([toolCall('hold')], [toolCall('say')]));
  await project.json(['run', 'go', '--id', 'open', '--detach', '--config', 'other.mts']);
  await until(() => project.read('starts'));
  const before = await project.json(['status']);
  for (const pid of pidsOf(before)) process.kill(pid, 'SIGKILL');
  expect((await project.cli(['status'])).stdout).toMatch(/No worker is running.*longhaul up/);

  const squatter = createServer().listen(before.server.address.split(':')[1], '127.0.0.1').unref();
  await once(squatter, 'listening');
  const after = await project.json(['up']);
  squatter.close();
  expect(after.agents.slice(0, 2)).toEqual(['main', 'other']);
  expect(after.server.address).not.toBe(before.server.address);
  expect(await project.results('open')).toEqual([expect.stringMatching(/unknown/), 'from other']);
});

test('a server that cannot start says why, the next command recovers, and deleting the home ends the service', async () => {
  project = await openProject();
  const missing = await project.cli(['up'], { TEMPORAL_CLI_PATH: 'nowhere' });
  expect([missing.code, missing.stderr]).toEqual([2, expect.stringMatching(/TEMPORAL_CLI_PATH is nowhere/)]);
  const wrong = await project.cli(['up'], { TEMPORAL_CLI_PATH: process.execPath });
  expect([wrong.code, wrong.stderr]).toEqual([2, expect.stringMatching(/server did not start/)]);

  project.write('.longhaul/temporal.db', 'half a schema');
  const status = await project.json(['up']);
  rmSync(join(project.dir, '.longhaul'), { recursive: true });
  await until(() => !pidsOf(status).some(isAlive));
});
