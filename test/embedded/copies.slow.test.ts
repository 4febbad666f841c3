import * as fs from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { connect } from '../../src/client/index.js';
import { HOME_FORMAT, prepareHome } from '../../src/embedded/home.js';
import { identifyHome } from '../../src/embedded/supervisor/identity.js';
import { sequence, toolCall } from '../../src/testing/index.js';
import { openProject, until } from './project.js';

describe('telling a copy', () => {
  let root;
  beforeEach(() => (root = fs.realpathSync(fs.mkdtempSync(join(tmpdir(), 'longhaul-')))));
  afterEach(() => fs.rmSync(root, { recursive: true }));

  const home = (name) => join(root, name, '.longhaul');
  const start = async (name) => (await identifyHome(home(name), join(root, 'places'))).copyOf;
  const copy = (from, to) => fs.cpSync(join(root, from), join(root, to), { recursive: true });
  const move = (from, to) => fs.renameSync(join(root, from), join(root, to));
  const remove = (name) => fs.rmSync(join(root, name), { recursive: true });

  /** A home as 0.1.0 left it. */
  function create(name, server = 20_000) {
    fs.writeFileSync(join(prepareHome(home(name)), 'temporal.db'), '');
    fs.writeFileSync(join(home(name), 'ports.json'), JSON.stringify({ server, ui: 20_001 }));
  }

  describe('of a home that has been started', () => {
    beforeEach(async () => {
      create('a');
      await start('a');
      copy('a', 'b');
    });

    test('a copy names its original until it is detached, and the original goes on', async () => {
      expect([await start('b'), await start('b'), await start('a')]).toEqual([home('a'), home('a'), undefined]);
    });

    test('a move across file systems goes on, though another project has taken its place', async () => {
      remove('a');
      create('a', 30_000);
      expect(await start('b')).toBeUndefined();
    });

    test('a backup restored in place goes on', async () => {
      remove('a');
      copy('b', 'a');
      expect(await start('a')).toBeUndefined();
    });

    test('an original is found after it has moved', async () => {
      move('a', 'c');
      expect([await start('c'), await start('b')]).toEqual([undefined, home('c')]);
    });

    test('of two backups restored after the original is gone, only the first goes on', async () => {
      copy('a', 'c');
      remove('a');
      expect([await start('b'), await start('c')]).toEqual([undefined, home('b')]);
    });

    test("a copy is told without the user's list of places", async () => {
      remove('places');
      expect(await start('b')).toBe(home('a'));
    });
  });

  test.each([
    [['a', 'b'], { b: 'a' }],
    [['b', 'a'], { b: 'a' }],
    [['far/c', 'a'], { a: 'far/c' }],
  ])('of homes from 0.1.0 that start in the order %j, the copies are %j', async (order, copies) => {
    create('a');
    // File times are coarse.
    await sleep(20);
    for (const name of ['b', 'far/c']) copy('a', name);
    for (const name of order) expect(await start(name)).toBe(copies[name] && home(copies[name]));
  });

  test('a home in a newer format is refused', () => {
    create('a');
    fs.writeFileSync(join(home('a'), 'home.json'), JSON.stringify({ format: HOME_FORMAT + 1 }));
    expect(() => prepareHome(home('a'))).toThrow(/newer longhaul.*Upgrade/);
  });
});

test("a copy leaves the original's runs, schedules and ports alone, and a move keeps them", async () => {
  const project = await openProject();
  const [copy, moved] = ['copy', 'moved'].map((name) => ({ LONGHAUL_HOME: join(project.dir, name) }));
  async function withSchedules(home, use) {
    const client = await connect({ home });
    return use(client.temporal.schedule).finally(() => client.close());
  }
  const isPaused = ({ LONGHAUL_HOME }) =>
    withSchedules(LONGHAUL_HOME, async (schedules) => (await schedules.getHandle('daily').describe()).state.paused);
  try {
    const home = join(project.dir, '.longhaul');
    project.model.play(sequence([toolCall('hold')]));
    await project.json(['run', 'go', '--id', 'open', '--detach']);
    await until(() => project.read('starts'));
    const action = { type: 'startWorkflow', workflowType: 'agentRun', taskQueue: 'longhaul', args: [{ prompt: 'go' }] };
    const spec = { calendars: [{ year: 2099 }] };
    await withSchedules(home, (schedules) => schedules.create({ scheduleId: 'daily', spec, action }));
    // The copy finds both in the server's lists, which lag.
    await withSchedules(home, (schedules) =>
      until(async () => (await schedules.list()[Symbol.asyncIterator]().next()).value),
    );
    await until(async () => (await project.json(['list'])).length > 0);
    const { server, supervisor, worker } = await project.json(['status']);
    for (const { pid } of [supervisor, worker, server]) process.kill(pid, 'SIGKILL');
    await project.cli(['down']);
    fs.cpSync(home, copy.LONGHAUL_HOME, { recursive: true, filter: (path) => !path.endsWith('.sock') });

    const notice = expect.stringMatching(/is a copy of .*\.longhaul.*would repeat.*Schedules were paused/);
    const shown = await project.cli(['show', 'open', '--json'], copy);
    expect([JSON.parse(shown.stdout).status, shown.stderr]).toEqual(['cancelled', notice]);
    const up = await project.json(['up'], copy);
    expect([up.notices, await isPaused(copy)]).toEqual([[notice], true]);
    expect([up.server.address === server.address, up.server.ui === server.ui]).toEqual([false, false]);
    expect(await project.json(['run', 'new'], copy)).toMatchObject({ status: 'completed' });

    fs.renameSync(home, moved.LONGHAUL_HOME);
    expect(await project.json(['up'], moved)).toMatchObject({ server: { address: server.address }, notices: [] });
    expect(await project.json(['show', 'open', '--follow'], moved)).toMatchObject({ status: 'completed' });
    expect(await isPaused(moved)).toBe(false);
  } finally {
    for (const home of [copy, moved]) await project.cli(['down'], home);
    await project.close();
  }
});
