// Builds 0.1.0 from git history, leaves runs open in it, and finishes them with today's build.
import { execSync, spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import * as fs from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { connect } from '../../src/client/index.js';
import { connectService } from '../../src/client/service/connection.js';
import { startServer } from '../../src/embedded/index.js';
import { settingsFrom } from '../../src/settings/settings.js';
import { apiError, startScriptedModel, text, textOf, thinking, toolCall } from '../../src/testing/index.js';
import { until } from '../support/until.js';

const COMMIT = 'c82f185cdaf60d58ccfacbf771bb0c2988eb4d19';
const RELEASE = join(tmpdir(), `longhaul-0.1.0-${COMMIT.slice(0, 7)}`);
const CONFIG = `
  import { appendFileSync } from 'node:fs';
  import { setTimeout as pause } from 'node:timers/promises';
  import { defineAgent, defineTool, RetryableError, subagent } from 'longhaul';
  import { sleep } from 'longhaul/tools';
  const tool = (name, more) => defineTool({ name, description: name, inputSchema: { type: 'object' }, ...more,
    async run({ tag, ms = 0, busyUntil = 0 }, { attempt }) {
      if (attempt < busyUntil) throw new RetryableError('Busy.');
      appendFileSync(process.env.EFFECTS, tag + '\\n');
      return pause(ms, tag + ' ok');
    } });
  const tools = [tool('charge', { retry: { initialInterval: '3s' } }), tool('refund', { needsApproval: true }), sleep()];
  export default defineAgent({ name: 'shop', tools: [...tools, subagent(defineAgent({ name: 'helper', tools }))] });`;

const call = (name, tag, more) => [thinking(), toolCall(name, { tag, ...more }, 'call')];
let hasCredit = false;
let endOldWorker;
/** A reply that waits for this leaves the rest of its run to today's worker, however slow the test is. */
const oldWorkerEnded = new Promise((resolve) => (endOldWorker = resolve));
const PLANS = {
  approval: [call('charge', 'before'), call('refund', 'approved')],
  parent: [[toolCall('helper', { prompt: 'child' })]],
  child: [call('refund', 'inner')],
  broke: [call('charge', 'paid'), () => (hasCredit ? [text('done')] : apiError(402, 'billing_error', 'No credit.'))],
  asleep: [[toolCall('sleep', { seconds: 20 })], () => oldWorkerEnded.then(() => call('charge', 'awake'))],
  cut: [call('charge', 'cut', { ms: 600_000 })],
  line: [call('refund', 'line')],
  chat: [[text('Hello.')]],
  ...Object.fromEntries(
    [1, 2, 3, 4, 5, 6].map((n) => [`mixed ${n}`, [call('charge', `mixed ${n}`, { busyUntil: 1 + (n % 2) })]]),
  ),
};

function script({ messages }) {
  const reply = PLANS[textOf(messages[0].content)]?.[(messages.length - 1) / 2] ?? [text('done')];
  return typeof reply === 'function' ? reply() : reply;
}

const directory = fs.mkdtempSync(join(tmpdir(), 'longhaul-upgrade-'));
const workers = [];
let server, model, service, client, released, today;

/** A project that has this build of longhaul installed. */
function install(name, root, env) {
  const cwd = join(directory, name);
  fs.mkdirSync(join(cwd, 'node_modules'), { recursive: true });
  fs.symlinkSync(root, join(cwd, 'node_modules/longhaul'));
  fs.writeFileSync(join(cwd, 'longhaul.config.mjs'), CONFIG);
  const command = join(root, 'dist/cli/main.js');
  return {
    run: (...args) => spawnSync(process.execPath, [command, ...args], { cwd, env, encoding: 'utf8' }),
    async startWorker() {
      const worker = spawn(process.execPath, [command, 'worker'], { cwd, env, stdio: ['ignore', 'ignore', 'pipe'] });
      workers.push(worker);
      await once(worker.stderr, 'data');
      return worker.stderr.resume() && worker;
    },
  };
}

beforeAll(async () => {
  if (!fs.existsSync(join(RELEASE, 'dist/workflow-bundle.js'))) {
    fs.mkdirSync(RELEASE, { recursive: true });
    execSync(`git archive ${COMMIT} | tar -x -C "$RELEASE" && cd "$RELEASE" && npm ci`, {
      env: { ...process.env, RELEASE },
    });
  }
  [server, model] = await Promise.all([startServer({ directory }), startScriptedModel(script)]);
  const env = {
    ANTHROPIC_API_KEY: 'scripted',
    ANTHROPIC_BASE_URL: model.url,
    TEMPORAL_ADDRESS: server.address,
    LONGHAUL_PAYLOAD_DIR: join(directory, 'payloads'),
    EFFECTS: join(directory, 'effects'),
  };
  fs.writeFileSync(env.EFFECTS, '');
  [released, today] = [install('released', RELEASE, env), install('today', resolve('.'), env)];
  service = await connectService(settingsFrom(env));
  client = await connect({ client: service.temporal });
}, 900_000);

afterAll(async () => {
  for (const worker of workers) worker.kill('SIGKILL');
  await client.close();
  await Promise.all([service.close(), model.close(), server.stop()]);
  fs.rmSync(directory, { recursive: true });
});

const effects = () => fs.readFileSync(join(directory, 'effects'), 'utf8').split('\n').filter(Boolean).sort();
const reaches = (id, status) => until(async () => (await client.get(id).report()).status === status);

test('the open runs of 0.1.0 go on, through a rolling upgrade, and 0.1.0 then refuses them', async () => {
  const oldWorker = await released.startWorker();
  const stored = {
    approval: 'waiting',
    parent: 'waiting',
    broke: 'failed',
    chat: 'waiting',
    asleep: 'running',
    cut: 'running',
  };
  for (const id of Object.keys(stored))
    released.run('run', id, '--id', id, '--detach', ...(id === 'chat' ? ['--chat'] : []));
  fs.writeFileSync(join(directory, 'lines.txt'), 'line\nother\n');
  released.run('run', '--each', join(directory, 'lines.txt'), '--id', 'batch', '--detach');
  for (const [id, status] of Object.entries(stored)) await reaches(id, status);
  await until(async () => effects().includes('cut') && (await client.approvals()).length === 3);
  for (const id of ['approval', 'parent', 'broke', 'chat']) {
    const { historyBytes: _grows, ...report } = JSON.parse(released.run('show', id, '--json').stdout);
    expect(await client.get(id).report()).toMatchObject(report);
  }

  await today.startWorker();
  const mixed = Object.keys(PLANS).filter((id) => id.startsWith('mixed'));
  await Promise.all(mixed.map(async (id) => (await client.start('shop', id, { id })).wait()));
  oldWorker.kill('SIGKILL');
  endOldWorker(await once(oldWorker, 'exit'));

  hasCredit = true;
  for (const { runId, callId } of await client.approvals()) await client.get(runId).approve(callId);
  await client.get('broke').resume();
  await client.get('chat').send('Still there?');
  for (const id of ['approval', 'parent', 'broke', 'asleep', 'cut', ...mixed]) await reaches(id, 'completed');
  await until(async () => (await client.getBatch('batch').progress()).counts.completed === 2);
  expect((await client.get('chat').wait()).steps).toHaveLength(2);
  expect((await client.get('cut').report()).interrupted).toEqual(['1:call']);
  expect([effects(), model.refusals]).toEqual([
    ['approved', 'awake', 'before', 'cut', 'inner', 'line', ...mixed, 'paid'],
    [],
  ]);

  for (const id of [...Object.keys(stored), 'batch', ...mixed])
    expect([id, today.run('replay', id).status]).toEqual([id, 0]);
  for (const id of Object.keys(stored)) expect(released.run('show', id).stderr).toMatch(/newer longhaul/);
}, 300_000);

test("a home of 0.1.0 opens with its runs, and gets today's search attributes", async () => {
  const { PATH, HOME, XDG_CACHE_HOME, TEMPORAL_CLI_PATH } = process.env;
  const env = { PATH, HOME, XDG_CACHE_HOME, TEMPORAL_CLI_PATH, LONGHAUL_HOME: join(directory, 'home') };
  Object.assign(env, { ANTHROPIC_API_KEY: 'scripted', ANTHROPIC_BASE_URL: model.url });
  const [before, after] = [install('home-before', RELEASE, env), install('home-after', resolve('.'), env)];
  const listed = (...filter) => JSON.parse(after.run('list', '--json', ...filter).stdout).map(({ id }) => id);
  try {
    expect([before.run('run', 'chat', '--id', 'old', '--detach').status, before.run('down').status]).toEqual([0, 0]);
    expect(after.run('run', 'chat', '--id', 'new', '--detach', '--label', 'user=u1').status).toBe(0);
    await until(() => listed().length === 2);
    expect(listed('--label', 'user=u1')).toEqual(['new']);
  } finally {
    after.run('down');
  }
}, 300_000);
