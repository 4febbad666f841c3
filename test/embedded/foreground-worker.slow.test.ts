import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { sequence, toolCall } from '../../src/testing/index.js';
import { config, inOwnProject, until } from './project.js';

async function withForegroundWorker(project, check) {
  const child = project.spawn(['worker']);
  for (const output of [child.stdout, child.stderr]) output.resume();
  const exited = once(child, 'exit');
  try {
    await until(async () => (await project.json(['status'])).worker?.foreground);
    await check(child.pid);
  } finally {
    child.kill('SIGKILL');
    await exited;
  }
}

test.concurrent(
  'status knows a worker in the foreground, and up and run start none until it is dead',
  inOwnProject(async (project) => {
    project.env.LONGHAUL_HOME = 'deep'.repeat(30);
    async function runHere() {
      project.model.play(sequence([toolCall('env')]));
      return (await project.json(['run', 'go'], { FLAVOUR: 'new' })).steps[0].calls[0].result;
    }
    await withForegroundWorker(project, async (pid) => {
      const { code, stdout } = await project.cli(['status', '--check']);
      expect([code, stdout.match(/^Worker.*/gm)]).toEqual([0, [`Worker      pid ${pid}, in the foreground`]]);
      expect(await runHere()).toBe('none');

      await project.cli(['down']);
      expect((await project.cli(['status', '--check'])).code).toBe(1);
      expect(await project.json(['up'])).toMatchObject({ agents: ['main'], worker: { pid, foreground: [pid] } });
      expect(await runHere()).toBe('none');
    });
    expect((await project.json(['status'])).worker).toBeNull();
    expect(await runHere()).toBe('new');
  }),
);

test.concurrent(
  'beside a worker in the foreground, an earlier worker is named and another config or key is refused',
  inOwnProject(async (project) => {
    const earlier = (await project.json(['up'])).worker.pid;
    project.write('other.mjs', config('other'));
    await withForegroundWorker(project, async (pid) => {
      const { worker, notices } = await project.json(['up'], { FLAVOUR: 'new' });
      expect([worker, notices[1]]).toEqual([
        { pid: earlier, foreground: [pid] },
        expect.stringContaining(`${earlier}`),
      ]);
      const otherConfig = await project.cli(['run', 'go', '--config', 'other.mjs']);
      expect([otherConfig.code, otherConfig.stderr]).toEqual([2, expect.stringMatching(/serves .*, not .*other.mjs/)]);
      const otherKey = await project.cli(['up'], { LONGHAUL_ENCRYPTION_KEY: randomBytes(32).toString('base64') });
      expect([otherKey.code, otherKey.stderr]).toEqual([2, expect.stringContaining('LONGHAUL_ENCRYPTION_KEY')]);
    });
  }),
);
