import { sequence, text, toolCall } from '../../src/testing/index.js';
import { isAlive, openProject, until } from './project.js';

const CONFIG = `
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

let project;
beforeAll(async () => {
  project = await openProject();
  project.write('longhaul.config.mjs', CONFIG);
});
afterAll(() => project.close());

test('a blocked worker is named, a stand-in serves other runs, and the result of the call counts', async () => {
  project.model.play(sequence([toolCall('slow', {})], [text('meanwhile')], [text('done')]));
  await project.cli(['run', 'go', '--id', 'held', '--detach']);
  await until(async () => (await project.json(['status'])).worker.standIn);
  expect((await project.cli(['status'])).stdout).toContain('blocked by the tool slow in the run held');
  expect(await project.json(['run', 'other'])).toMatchObject({ text: 'meanwhile' });
  const { worker } = await project.json(['status']);
  project.write('go');
  expect([await project.results('held'), project.read('slow')]).toEqual([['came back'], 'x']);
  await until(() => !isAlive(worker.standIn.pid));
  expect((await project.json(['status'])).worker).toEqual({ pid: worker.pid });
});

test('a call that blocks past its timeout is ended, and the log names it', async () => {
  project.model.play(sequence([toolCall('stuck', {})], [text('done')]));
  const { steps } = await project.json(['run', 'go', '--id', 'hung']);
  expect([steps[0].calls[0].interrupted, project.read('stuck')]).toEqual([true, 'x']);
  expect((await project.cli(['logs', '--run', 'hung'])).stdout).toMatch(/past its timeout.*stuck/);
});

test('a server that does not answer is named by status, show and a follower, which then carries on', async () => {
  project.model.play(sequence([text('hello')]));
  await project.cli(['run', 'hi', '--chat', '--id', 'chat', '--detach']);
  const { server } = await project.json(['status']);
  const follower = project.spawn(['show', 'chat', '--follow']);
  let heard = '';
  follower.stderr.on('data', (chunk) => (heard += chunk));
  try {
    await until(() => heard.includes('Waiting for the next message'));
    process.kill(server.pid, 'SIGSTOP');
    const [status, show] = await Promise.all([project.cli(['status']), project.cli(['show', 'chat'])]).finally(() =>
      process.kill(server.pid, 'SIGCONT'),
    );
    const named = expect.stringContaining('The embedded server does not answer');
    expect([status.stdout, show.stderr, show.code, heard]).toEqual([named, named, 2, named]);
    await until(() => heard.includes('works again'));
    await project.cli(['down']);
    await until(() => heard.includes('is stopped, so open runs do not move. Start it: longhaul up'));
  } finally {
    follower.kill();
  }
});

test('with a config that does not load, a message is recorded and the command says why no worker runs', async () => {
  await project.cli(['down']);
  project.write('longhaul.config.mjs', "throw new Error('half edited');");
  const { code, stderr } = await project.cli(['send', 'chat', 'still there?']);
  expect([code, stderr]).toEqual([0, expect.stringMatching(/half edited[^]*No worker runs/)]);
});
