// What has failed, or may have, must not look like a success wherever the command shows it.
import { join } from 'node:path';
import { connect } from '../../src/client/index.js';
import { apiError, text, textOf, toolCall } from '../../src/testing/index.js';
import { openProject } from '../embedded/project.js';
import { until } from '../support/until.js';

const CONFIG = `
  import { defineAgent, defineTool, subagent } from 'longhaul';
  const tool = (name, more) => defineTool({ name, description: name, inputSchema: { type: 'object' }, ...more });
  const hang = tool('hang', { timeout: '100ms', run: () => new Promise(() => {}) });
  const pay = tool('pay', { needsApproval: true, run: () => 'paid' });
  export default defineAgent({ name: 'lead', tools: [hang, pay, subagent(defineAgent({ name: 'helper', tools: [hang] }))] });`;

/** A prompt names the calls to make, one a step. The sub-agent is asked to hang. */
function follow({ messages }) {
  const name = textOf(messages[0].content).split(' ')[(messages.length - 1) / 2];
  if (name === 'fail') return apiError(400, 'invalid_request_error', 'No');
  return name && name !== 'fine' ? [toolCall(name, { prompt: 'hang' }, `${name}_call`)] : [text('done')];
}

let p;
beforeAll(async () => {
  p = await openProject();
  p.write('longhaul.config.mjs', CONFIG);
  p.write('rows.txt', 'fine\nfail\nhelper\n');
  p.model.play(follow);
  await p.json(['up']);
});
afterAll(() => p.close());

const print = async (...args) => (await p.cli(args)).stdout;

/** The server's search lags. */
async function findListed(id, status) {
  const summary = await until(async () =>
    (await p.json(['list'])).find((run) => run.id === id && run.status === status),
  );
  return { summary, line: (await print('list')).split('\n').find((line) => line.startsWith(`${id} `)) };
}

const ERROR = { type: 'RunsFailed', message: '1 of 3 runs did not complete.' };

test('a batch shows its failed rows and unknown outcomes, in its results and in the list', async () => {
  const results = await print('run', '--each', 'rows.txt', '--id', 'mixed');
  expect(results).toMatch(/completed: helper\n +Interrupted, so their outcome is unknown: 1:helper_call\n +done/);
  expect(results).toMatch(/completed: fine\n +done/);
  const { summary, line } = await findListed('mixed', 'completed');
  expect(summary).toMatchObject({ error: ERROR, counts: { failed: 1 }, interrupted: 1 });
  expect(line).toContain('completed: 1 failed, outcome unknown');
});

test('a batch whose rows all went well is a plain success', async () => {
  p.write('good.txt', 'fine\n');
  await p.cli(['run', '--each', 'good.txt', '--id', 'good']);
  const { summary, line } = await findListed('good', 'completed');
  expect([summary.error, summary.interrupted]).toEqual([undefined, undefined]);
  expect(line).not.toContain('completed:');
});

test("a sub-agent's unknown outcome shows on its top run", async () => {
  await p.cli(['run', 'helper', '--id', 'top']);
  expect(await print('show', 'top')).toMatch(/outcome is unknown: 1:helper_call \(in the sub-agent top\/1\.1-\w+\)/);
  const { summary, line } = await findListed('top', 'completed');
  expect(summary.interrupted).toEqual(['1:helper_call']);
  expect(line).toContain('completed: outcome unknown');
});

test('an unknown outcome is listed while its run waits', async () => {
  await p.cli(['run', 'hang pay', '--id', 'open', '--detach']);
  expect((await findListed('open', 'waiting')).line).toContain('waiting: approval, outcome unknown');
});

test("a schedule's latest batch shows its failed rows and unknown outcomes", async () => {
  await p.json(['schedule', 'add', 'night', '--cron', '0 7 29 2 *', '--each', 'rows.txt']);
  const client = await connect({ home: join(p.dir, '.longhaul') });
  await client.temporal.schedule
    .getHandle('night')
    .trigger()
    .finally(() => client.close());
  const findLatest = async () => (await p.json(['schedule', 'list']))[0].latest;
  await until(async () => (await findLatest())?.status === 'completed');
  expect(await findLatest()).toMatchObject({ error: ERROR, counts: { failed: 1 }, interrupted: 1 });
  expect(await print('schedule', 'list')).toMatch(/Latest: night-\S+ completed: 1 failed, outcome unknown/);
});
