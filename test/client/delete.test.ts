import { readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { DatabaseSync } from '@photostructure/sqlite';
import { z } from 'zod';
import { deleteRuns } from '../../src/client/delete.js';
import { defineAgent, defineTool, subagent } from '../../src/index.js';
import { apiError, text, textOf, toolCall, toolResults } from '../../src/testing/index.js';
import { startStack, until } from '../support/stack.js';

const large = (word) => `${word} `.repeat(30_000);
const dump = defineTool({
  name: 'dump',
  description: 'Dumps.',
  inputSchema: z.object({}),
  idempotent: true,
  run: () => large('dumped'),
});
const helper = defineAgent({ name: 'helper', system: 'helper' });
const lead = defineAgent({ name: 'lead', system: 'lead', tools: [subagent(helper), dump] });
const done = () => [text('done')];
const once =
  (...calls) =>
  (request) =>
    textOf(request.system) === 'helper' || toolResults(request).length > 0 || request.messages.length > 1
      ? done()
      : calls;

let s;
beforeAll(async () => (s = await startStack([lead])));
afterAll(() => s.close());

const remove = (options) => deleteRuns({ temporal: s.temporal, closed: new AbortController().signal }, options);
const files = () =>
  readdirSync(s.home, { recursive: true })
    .map((name) => join(s.home, name))
    .filter((path) => statSync(path).isFile());
const holding = (words) => files().filter((path) => readFileSync(path).includes(words));
const size = () => files().reduce((sum, path) => sum + statSync(path).size, 0);
/** A deletion finds executions through the server's search, which lags. */
const untilListed = (id, executions = 1) =>
  until(async () => (await s.temporal.workflow.count(`WorkflowId = '${id}'`)).count >= executions);

test('every execution, sub-agent and payload leaves the disk, and a twin and a fork stay whole', async () => {
  const script = once(toolCall('helper', { prompt: 'forgetme too' }), toolCall('dump', {}, 'd'));
  await s.run(script, { id: 'gone', prompt: large('shared') });
  const run = s.client.get('gone');
  await run.send(large('forgetme'));
  const [{ calls }] = (await s.settle(run)).steps;
  await s.run(once(toolCall('dump', {}, 'd')), { id: 'Gone', prompt: large('shared') });
  await s.settle(await run.fork({ step: 1, id: 'copy' }));
  await expect(remove({ ids: [calls[0].subagent] })).rejects.toThrow(/longhaul delete gone$/);
  await Promise.all([untilListed('gone', 2), untilListed(calls[0].subagent), untilListed('copy')]);
  const before = size();
  expect(await remove({ ids: ['gone'] })).toEqual({ deleted: ['gone'], open: [], forks: ['copy'] });
  expect([await s.client.exists('gone'), await s.client.exists(calls[0].subagent)]).toEqual([false, false]);
  expect(holding('forgetme forgetme')).toEqual([]);
  expect(size()).toBeLessThan(before);
  for (const id of ['Gone', 'copy']) expect(await s.client.get(id).result('d')).toBe(large('dumped'));
  await remove({ ids: ['copy', 'Gone'] });
  expect([...holding('forgetme'), ...holding('shared shared'), ...holding('dumped dumped')]).toEqual([]);
});

test('a start that is repeated, and a row that is resumed, leave no history behind', async () => {
  const countOrphans = () => {
    const database = new DatabaseSync(join(s.home, 'temporal.db'), { readOnly: true, timeout: 10_000 });
    const query = 'SELECT (SELECT count(*) FROM history_tree) - (SELECT count(*) FROM executions) AS orphans';
    const { orphans } = database.prepare(query).get();
    database.close();
    return orphans;
  };
  s.model.play(() => apiError(400, 'invalid_request_error', 'No'));
  for (let times = 0; times < 2; times++) await (await s.client.start(lead, 'go', { id: 'twice' })).wait();
  const batch = await s.client.startBatch(lead, ['go']);
  await batch.wait();
  s.model.play(done);
  await batch.resume();
  expect((await batch.wait()).counts.completed).toBe(1);
  await until(() => countOrphans() === 0, 20);
});

test('what is unknown, open, not yet copied or vaguely named is refused', async () => {
  const { id } = await s.run(done);
  const chat = await s.start(done, { chat: true });
  await expect(remove({ ids: [id, 'nobody'] })).rejects.toMatchObject({ code: 'NotFound' });
  await expect(remove({ ids: [id, chat.id] })).rejects.toMatchObject({ code: 'StillOpen' });
  for (const filter of [
    {},
    { labels: {} },
    { labels: { user: undefined } },
    { olderThan: '30' },
    { olderThan: '1d', agent: 'a' },
  ]) {
    await expect(remove(filter)).rejects.toMatchObject({ code: 'InvalidInput' });
  }
  expect((await remove({ olderThan: '1d' })).deleted).toEqual([]);
  expect((await remove({ ids: [id], confirm: () => false })).deleted).toEqual([]);
  await s.settle(chat, 'waiting');
  await s.stopWorkers();
  const fork = await s.client.get(id).fork({ step: 0 });
  await untilListed(fork.id);
  await expect(remove({ ids: [id] })).rejects.toThrow(/has not copied it yet/);
  await s.addWorker();
  await s.settle(fork);
});

test('a batch does not start a deleted run again, and a deletion that was cut off is finished', async () => {
  s.model.play(done);
  const batch = await s.client.startBatch('lead', ['one', 'two'], { id: 'night' });
  await batch.wait();
  const [first, second] = await until(async () => {
    const runs = await s.client.list({ batch: 'night', status: 'completed' });
    return runs.length === 2 && runs;
  });
  await untilListed('night');
  await remove({ ids: [first.id] });
  await batch.resume();
  await batch.wait();
  expect(await s.client.exists(first.id)).toBe(false);
  const cut = { temporal: s.temporal, closed: AbortSignal.abort() };
  await expect(deleteRuns(cut, { ids: ['night'] })).rejects.toThrow(/abort/);
  expect((await remove({ ids: ['night'] })).deleted).toEqual(['night', second.id]);
});

test('a file without an owner, as 0.1.0 stored it, goes with the last run that needs it', async () => {
  const driver = s.temporal.options.loadedDataConverter.externalStorage.drivers[0];
  const { store } = driver;
  driver.store = ({ limiter }, payloads) => store({ limiter }, payloads);
  for (const id of ['old-1', 'old-2']) await s.run(done, { id, prompt: large('ancient') });
  driver.store = store;
  await untilListed('old-2');
  await remove({ ids: ['old-1'] });
  expect(JSON.stringify(await s.client.get('old-2').request(1))).toMatch(/ancient ancient/);
  await remove({ ids: ['old-2'] });
  expect(holding('ancient ancient')).toEqual([]);
});

test('a filter deletes the ended runs with exactly its labels, and names the open ones', async () => {
  const ended = await s.run(done, { labels: { user: 'ada' } });
  const other = await s.run(done, { labels: { user: 'Ada' } });
  const chat = await s.run(done, { labels: { user: 'ada' }, chat: true, status: 'waiting' });
  await Promise.all([ended, other, chat].map(({ id }) => untilListed(id)));
  expect(await s.client.delete({ labels: { user: 'ada' } })).toEqual({
    deleted: [ended.id],
    open: [chat.id],
    forks: [],
  });
  expect(await s.client.exists(other.id)).toBe(true);
});
