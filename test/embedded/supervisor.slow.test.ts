// These tests mostly wait for timeouts, so they overlap. The longest comes first.
import { once } from 'node:events';
import { existsSync, renameSync, rmSync, statSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { sequence, text, toolCall } from '../../src/testing/index.js';
import { config, inOwnProject, isAlive, until } from './project.js';

const BLOCKING_CONFIG = `
  import { appendFileSync, existsSync } from 'node:fs';
  import { defineAgent, defineTool } from 'longhaul';
  const block = (name, file, timeout) => defineTool({ name, description: name, inputSchema: { type: 'object' }, timeout,
    async run() {
      appendFileSync(name, 'x');
      await new Promise(setImmediate);
      while (!existsSync(file)) Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 20);
      return 'came back';
    } });
  export default defineAgent({ name: 'main', tools: [block('slow', 'go', '10m'), block('stuck', 'never', '1s')] });`;

const listPids = ({ supervisor, server, worker }) => [supervisor.pid, server.pid, worker.pid];

test.concurrent(
  'a blocked worker is named, a stand-in serves other runs, and the result of the call counts',
  inOwnProject(async (project) => {
    project.write('longhaul.config.mjs', BLOCKING_CONFIG);
    project.model.play(sequence([toolCall('slow', {})]));
    await project.cli(['run', 'go', '--id', 'held', '--detach']);
    await until(async () => (await project.json(['status'])).worker.standIn);
    const { code, stdout } = await project.cli(['status', '--check']);
    expect([code, stdout]).toEqual([0, expect.stringContaining('blocked by the tool slow in the run held')]);
    project.model.play((request) => [text(request.messages.length === 1 ? 'meanwhile' : 'done')]);
    expect(await project.json(['run', 'other'])).toMatchObject({ status: 'completed', text: 'meanwhile' });
    const { worker } = await project.json(['status']);
    project.write('go');
    expect([await project.results('held'), project.read('slow')]).toEqual([['came back'], 'x']);
    await until(() => !isAlive(worker.standIn.pid));
    expect((await project.json(['status'])).worker).toEqual({ pid: worker.pid });
  }),
);

test.concurrent(
  'a call that blocks past its timeout is ended, and the log names it',
  inOwnProject(async (project) => {
    project.write('longhaul.config.mjs', BLOCKING_CONFIG);
    project.model.play(sequence([toolCall('stuck', {})], [text('done')]));
    const { steps } = await project.json(['run', 'go', '--id', 'hung']);
    expect([steps[0].calls[0].interrupted, project.read('stuck')]).toEqual([true, 'x']);
    expect((await project.cli(['logs', '--run', 'hung'])).stdout).toMatch(/past its timeout.*stuck/);
  }),
);

test.concurrent(
  'a server that does not answer is named by status, show and a follower, which then carries on',
  inOwnProject(async (project) => {
    project.model.play(sequence([text('hello')]));
    await project.cli(['run', 'hi', '--chat', '--id', 'chat', '--detach']);
    const { server } = await project.json(['status']);
    const follower = project.spawn(['show', 'chat', '--follow']);
    let heard = '';
    follower.stderr.on('data', (chunk) => (heard += chunk));
    try {
      await until(() => heard.includes('Waiting for the next message'));
      process.kill(server.pid, 'SIGSTOP');
      const [status, show] = await Promise.all([
        project.cli(['status', '--check']),
        project.cli(['show', 'chat']),
        until(() => heard.includes('does not answer')),
      ]).finally(() => process.kill(server.pid, 'SIGCONT'));
      const named = expect.stringContaining('The embedded server does not answer');
      expect([status.stdout, status.code, show.stderr, show.code, heard]).toEqual([named, 1, named, 2, named]);
      await until(() => heard.includes('works again'));
      await project.cli(['down']);
      await until(() => heard.includes('is stopped, so open runs do not move. Start it: longhaul up'));
    } finally {
      follower.kill();
    }
  }),
);

test.concurrent(
  'with a config that does not load, a message is recorded and the command says why no worker runs',
  inOwnProject(async (project) => {
    await project.cli(['run', 'hi', '--chat', '--id', 'chat', '--detach']);
    await project.cli(['down']);
    project.write('longhaul.config.mjs', "throw new Error('half edited');");
    const { code, stderr } = await project.cli(['send', 'chat', 'still there?']);
    expect([code, stderr]).toEqual([0, expect.stringMatching(/half edited[^]*No worker runs/)]);
  }),
);

test.concurrent(
  'commands at the same moment share one private service, under a long path too, and down ends it',
  inOwnProject(async (project) => {
    const home = 'deep '.repeat(30).trim();
    project.env.LONGHAUL_HOME = home;
    expect(await project.json(['status'])).toMatchObject({ supervisor: null, server: null, worker: null });
    expect(existsSync(join(project.dir, home))).toBe(false);

    const [first, second] = await Promise.all([project.json(['up']), project.json(['up'])]);
    expect(listPids(second)).toEqual(listPids(first));
    const { notices, server } = await project.json(['status']);
    expect(notices).toHaveLength(server.isPrivate ? 0 : 1);
    expect(statSync(join(project.dir, home)).mode & 0o777).toBe(0o700);
    expect(project.read(`${home}/.gitignore`)).toBe('*\n');

    expect(await project.json(['down'])).toEqual({ stopped: true });
    await until(() => !listPids(first).some(isAlive));
    expect(await project.json(['down'])).toEqual({ stopped: false });
  }),
);

test.concurrent(
  'a killed worker is replaced, and its side effect is not repeated',
  inOwnProject(async (project) => {
    project.model.play(sequence([toolCall('hold')]));
    await project.json(['run', 'go', '--id', 'cut', '--detach']);
    const { worker } = await project.json(['status']);
    await until(() => project.read('starts'));
    process.kill(worker.pid, 'SIGKILL');
    expect(await project.results('cut')).toEqual([expect.stringMatching(/unknown/)]);
    expect(project.read('starts')).toBe('x');
  }),
);

test.concurrent(
  'a running call outlasts its server, and then its supervisor',
  inOwnProject(async (project) => {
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
    expect(listPids(third).filter(isAlive)).toEqual([]);
  }),
);

test.concurrent(
  'after a reboot that gave its port away, up carries on a run from another config',
  inOwnProject(async (project) => {
    project.write('other.mts', config('other', "'from other'"));
    project.model.play(sequence([toolCall('hold')], [toolCall('say')]));
    await project.json(['run', 'go', '--id', 'open', '--detach', '--config', 'other.mts']);
    await until(() => project.read('starts'));
    const before = await project.json(['status']);
    for (const pid of listPids(before)) process.kill(pid, 'SIGKILL');
    expect((await project.cli(['status'])).stdout).toMatch(/No worker is running.*longhaul up/);

    const squatter = createServer().listen(before.server.address.split(':')[1], '127.0.0.1').unref();
    await once(squatter, 'listening');
    const after = await project.json(['up']);
    squatter.close();
    expect(after.agents.slice(0, 2)).toEqual(['main', 'other']);
    expect(after.server.address).not.toBe(before.server.address);
    expect(await project.results('open')).toEqual([expect.stringMatching(/unknown/), 'from other']);
  }),
);

test.concurrent(
  'a server that cannot start says why, the next command recovers, and deleting the home ends the service',
  inOwnProject(async (project) => {
    const missing = await project.cli(['up'], { TEMPORAL_CLI_PATH: 'nowhere' });
    expect([missing.code, missing.stderr]).toEqual([2, expect.stringMatching(/TEMPORAL_CLI_PATH is nowhere/)]);
    const wrong = await project.cli(['up'], { TEMPORAL_CLI_PATH: process.execPath });
    expect([wrong.code, wrong.stderr]).toEqual([2, expect.stringMatching(/server did not start/)]);

    project.write('.longhaul/temporal.db', 'half a schema');
    const status = await project.json(['up']);
    // A line of the log that came halfway through the removal would keep the folder from being empty.
    renameSync(join(project.dir, '.longhaul'), join(project.dir, 'trash'));
    rmSync(join(project.dir, 'trash'), { recursive: true });
    await until(() => !listPids(status).some(isAlive));
  }),
);
