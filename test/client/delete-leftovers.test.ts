import { execFile } from 'node:child_process';
import { readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { jest } from '@jest/globals';
import { toOwner } from '../../src/history/payloads/directory-driver.js';
import { startRun } from '../../src/history/start.js';
import { defineAgent } from '../../src/index.js';
import { text } from '../../src/testing/index.js';
import { startStack, until } from '../support/stack.js';

let s;
beforeAll(async () => (s = await startStack([defineAgent({ name: 'main' })])));
afterAll(() => s.close());

const done = () => [text('done')];
const large = (word) => `${word} `.repeat(100_000);
const holding = (word) =>
  readdirSync(s.home, { recursive: true })
    .map((name) => join(s.home, name))
    .filter((path) => statSync(path).isFile() && readFileSync(path).includes(`${word} ${word}`));

/** A launch that has stored a page, and stands still until `goOn`. */
async function beginLaunch(id, labels) {
  let goOn, isStuck;
  async function* items() {
    for (let n = 0; n < 16; n++) yield `${n} ${large(id)}`;
    await new Promise((resolve) => ((goOn = resolve), (isStuck = true)));
  }
  const launch = s.client.startBatch('main', items(), { id, labels, first: 1 });
  await until(
    () =>
      isStuck &&
      readdirSync(s.settings.payloadDir).some((name) => name.length === 97 && name.endsWith(toOwner('default', id))),
  );
  return { launch, goOn };
}

test.each([
  ['id', { ids: ['by-id'] }],
  ['label', { labels: { user: 'zed' } }],
  ['age', { olderThan: 0 }],
])('the rows of a launch that has not started are deleted by %s, and it starts nothing then', async (by, filter) => {
  const { launch, goOn } = await beginLaunch(`by-${by}`, { user: 'zed' });
  for (const other of [{ labels: { user: 'amy' } }, { olderThan: '1h' }, { ...filter, confirm: () => false }])
    expect((await s.client.delete(other)).deleted).toEqual([]);
  expect((await s.client.delete(filter)).deleted).toEqual([`by-${by}`]);
  goOn();
  await expect(launch).rejects.toThrow(/was deleted while/);
  expect(holding(`by-${by}`)).toEqual([]);
});

test('a launch that is killed in the middle of a write leaves nothing that its labels do not find', async () => {
  const script = `
    import fs from 'node:fs/promises';
    import { syncBuiltinESMExports } from 'node:module';
    import { Client, Connection } from '@temporalio/client';
    import { agentDataConverter, connect } from './dist/client/index.js';
    const { rename } = fs;
    let writes = 0;
    fs.rename = (...args) => (++writes === 3 ? process.kill(process.pid, 'SIGKILL') : rename(...args));
    syncBuiltinESMExports();
    const connection = Connection.lazy({ address: '${s.server.address}' });
    const client = await connect({ client: new Client({ connection, dataConverter: agentDataConverter() }), taskQueue: 'q' });
    await client.startBatch('main', Array(16).fill('killed '.repeat(100_000)), { labels: { user: 'kim' } });`;
  const env = { LONGHAUL_PAYLOAD_DIR: s.settings.payloadDir };
  const launch = promisify(execFile)(process.execPath, ['--input-type=module', '-e', script], { env });
  await expect(launch).rejects.toMatchObject({ signal: 'SIGKILL' });
  expect(holding('killed')).toHaveLength(2);
  await s.client.delete({ labels: { user: 'kim' } });
  expect(holding('killed')).toEqual([]);
});

test('a launch that is refused removes its rows, but not those of another launch with its id', async () => {
  s.model.play(done);
  const refuse = (id) =>
    expect(s.client.startBatch('main', [...Array(16).fill(large('refused')), ''], { id })).rejects.toThrow(/empty/);
  await refuse('alone');
  expect(holding('refused')).toEqual([]);
  const { launch, goOn } = await beginLaunch('shared');
  await refuse('shared');
  goOn();
  expect((await (await launch).wait()).counts.completed).toBe(1);
  await s.client.delete({ ids: ['shared'] });
  expect([...holding('refused'), ...holding('shared')]).toEqual([]);
});

test('the prompt of a start that never reached the server is deleted by its labels', async () => {
  jest.spyOn(s.temporal.workflowService, 'startWorkflowExecution').mockRejectedValueOnce(new Error('Cut off'));
  await expect(s.client.start('main', large('unsent'), { labels: { user: 'uma' } })).rejects.toThrow(/gRPC/);
  expect(holding('unsent')).toHaveLength(1);
  await s.client.delete({ labels: { user: 'uma' } });
  expect(holding('unsent')).toEqual([]);
});

test('the files that an earlier release or retention has left are deleted by id', async () => {
  writeFileSync(join(s.settings.payloadDir, `${'0'.repeat(64)}.${toOwner('default', 'old')}`), large('orphan'));
  expect((await s.client.delete({ ids: ['old'] })).deleted).toEqual(['old']);
  expect(holding('orphan')).toEqual([]);
});

test('what lost a race to start a run, or came too late for it, goes with that run and no other', async () => {
  const ids = ['raced:ü', 'raced'];
  for (const id of ids) {
    await s.run(done, { id });
    const { runId: execution } = await s.temporal.workflow.getHandle(id).describe();
    const start = (input) => startRun(s.temporal, s.settings.taskQueue, id, input);
    await start({ prompt: 'winner', from: { id, execution } });
    await start({ prompt: `loser loser`, from: { id, execution } });
    expect(await start({ prompt: 'second second' })).toBe(false);
    await s.settle(s.client.get(id));
    await expect(s.temporal.workflow.getHandle(id).signal('message', { text: large('late') })).rejects.toThrow(
      /completed/,
    );
    await until(async () => (await s.temporal.workflow.count(`WorkflowId = '${id}'`)).count === 2);
  }
  await s.client.delete({ ids: [ids[0]] });
  expect(holding('loser')).not.toEqual([]);
  expect((await s.client.get(ids[1]).report()).steps).toHaveLength(2);
  await s.client.delete({ ids: [ids[1]] });
  expect(['loser', 'second', 'late'].flatMap(holding)).toEqual([]);
});

test('a fork that is refused its id stores nothing', async () => {
  const [origin, other] = [await s.run(done), await s.run(done)];
  await expect(s.client.get(origin.id).fork({ id: other.id, prompt: 'forked forked' })).rejects.toThrow(/exists/);
  expect(holding('forked')).toEqual([]);
});

test("a schedule's large prompt goes with the schedule", async () => {
  await s.client.addSchedule('yearly', { cron: '0 0 1 1 *', prompt: large('planned') });
  await expect(s.client.delete({ ids: ['schedule/yearly'] })).rejects.toMatchObject({ code: 'NotFound' });
  expect(holding('planned')).toHaveLength(1);
  await s.client.removeSchedule('yearly');
  expect(holding('planned')).toEqual([]);
});
