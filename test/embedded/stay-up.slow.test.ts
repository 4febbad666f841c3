import { once } from 'node:events';
import { sequence, toolCall } from '../../src/testing/index.js';
import { inOwnProject, isAlive, until } from './project.js';

async function inForeground(project, check) {
  const child = project.spawn(['up', '--foreground']);
  let printed = '';
  child.stdout.on('data', (chunk) => (printed += chunk));
  const untilStarts = (count) => until(() => printed.split('Serving main').length > count);
  const exited = once(child, 'exit');
  try {
    await untilStarts(1);
    await check({ child, exited, untilStarts });
  } finally {
    child.kill('SIGKILL');
  }
}

test.concurrent(
  'up --foreground replaces a killed supervisor, and on SIGTERM lets a call finish and leaves nothing running',
  inOwnProject((project) =>
    inForeground(project, async ({ child, exited, untilStarts }) => {
      const first = await project.json(['status']);
      process.kill(first.supervisor.pid, 'SIGKILL');
      await untilStarts(2);
      await until(() => ![first.server.pid, first.worker.pid].some(isAlive));

      project.model.play(sequence([toolCall('hold')]));
      await project.json(['run', 'go', '--id', 'held', '--detach']);
      await until(() => project.read('starts'));
      const { supervisor, server, worker } = await project.json(['status']);
      child.kill('SIGTERM');
      project.write('go');
      expect(await exited).toEqual([0, null]);
      await until(() => ![supervisor.pid, server.pid, worker.pid].some(isAlive));
      await project.json(['up']);
      expect([await project.results('held'), project.read('starts')]).toEqual([['first'], 'x']);
    }),
  ),
);

test.concurrent(
  'up --foreground takes over a running service, and down ends both',
  inOwnProject(async (project) => {
    const { supervisor } = await project.json(['up']);
    await inForeground(project, async ({ exited }) => {
      expect((await project.json(['status'])).supervisor).toEqual(supervisor);
      await project.cli(['down']);
      expect([await exited, (await project.json(['status'])).supervisor]).toEqual([[0, null], null]);
    });
  }),
);

test.concurrent(
  'up --foreground with a config that does not load says why, and leaves no server',
  inOwnProject(async (project) => {
    project.write('longhaul.config.mjs', "throw new Error('half edited');");
    const { code, stderr } = await project.cli(['up', '--foreground']);
    expect([code, stderr]).toEqual([2, expect.stringContaining('half edited')]);
    expect((await project.json(['status'])).server).toBeNull();
  }),
);
