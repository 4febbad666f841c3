import { z } from 'zod';
import { startBatch } from '../../src/history/batch/stored.js';
import { Scheduler } from '../../src/jobs/scheduler.js';
import { defineAgent, defineTool, subagent } from '../../src/index.js';
import { text, textOf, toolCall } from '../../src/testing/index.js';
import { startStack, until } from '../support/stack.js';
import { DOLLAR } from '../support/tools.js';

let charged;
const tool = (name, more) =>
  defineTool({ name, description: name, inputSchema: z.object({ row: z.string() }), ...more });
const charge = tool('charge', { run: ({ row }) => `${charged.push(row)}` });
const refund = tool('refund', { needsApproval: true, run: () => 'refunded' });
const nest = (depth) =>
  defineAgent({
    name: `level${depth}`,
    system: `level${depth + 1}`,
    tools: depth < 5 ? [subagent(nest(depth + 1))] : [],
  });

/** A row is charged. Then one that is `bad` fails, and one that is `held` waits for a person. */
function script(request) {
  const row = textOf(request.messages[0].content);
  if (request.messages.length === 1) return [toolCall(row === 'held' ? 'refund' : 'charge', { row }, 'call')];
  return row === 'bad' ? { content: [], stop_reason: 'refusal' } : { content: [text(`did ${row}`)], usage: DOLLAR };
}

let s;
beforeAll(async () => (s = await startStack([defineAgent({ name: 'main', tools: [charge, refund] }), nest(0)])));
afterAll(() => s.close());
beforeEach(() => ((charged = []), s.model.play(script)));

const count = async (query) => (await s.temporal.workflow.count(query)).count;
/** A run closes after it has told its batch of its end, and the search learns of that later still. */
async function settle(batch) {
  const progress = await batch.wait();
  const { waiting, completed } = progress.counts;
  const runs = `WorkflowType = 'agentRun' AND WorkflowId STARTS_WITH '${batch.id}/'`;
  await until(
    async () =>
      (await count(`${runs} AND ExecutionStatus = 'Completed'`)) >= completed &&
      (await count(`${runs} AND ExecutionStatus = 'Running'`)) === waiting,
  );
  return progress;
}
const keyed = (keys) => keys.map((key) => ({ key, prompt: key }));
const launch = async (id, keys, options) => settle(await s.client.startBatch('main', keyed(keys), { id, ...options }));

async function readRows(id, field = 'key', read = 'results') {
  const rows = [];
  for await (const row of s.client.getBatch(id)[read]()) rows.push(row[field]);
  return rows;
}

/** As retention does: it takes executions, and tells nobody. */
async function expire(id, { keepLatest = false } = {}) {
  const { runId: latest } = await s.temporal.workflow.getHandle(id).describe();
  const query = `WorkflowId = '${id}'${keepLatest ? ` AND RunId != '${latest}'` : ''}`;
  await until(async () => (await count(query)) > 0);
  for await (const { runId } of s.temporal.workflow.list({ query })) {
    await s.temporal.workflowService.deleteWorkflowExecution({
      namespace: 'default',
      workflowExecution: { workflowId: id, runId },
    });
  }
  await until(async () => (await count(query)) === 0 && (keepLatest || !(await s.client.exists(id))));
}

/** As 0.2.0 did: with whole ids, and no record of earlier launches. */
async function launchAsReleased(id, keys, more) {
  const items = keys.map((key) => ({ id: `${id}/${key}`, prompt: key }));
  const input = { agent: 'main', items, concurrency: 10, usd: 25, ...more };
  await startBatch(s.temporal, s.settings.taskQueue, id, input, new Scheduler(input).memo());
  return settle(s.client.getBatch(id));
}

describe('a row whose run is gone does not run again', () => {
  test('after a deletion by age, nor once the launches that knew it have expired', async () => {
    await launch('aged', ['a']);
    const cutOff = Date.parse((await s.client.find('aged/a')).endedAt);
    await launch('aged', ['a', 'b']);
    const next = Date.parse((await s.client.find('aged/b')).endedAt);
    const { deleted } = await s.client.delete({ olderThan: Date.now() - Math.round((cutOff + next) / 2) });
    expect(deleted).toEqual(['aged/a']);
    expect((await launch('aged', ['a', 'b', 'c'])).notices).toEqual([
      expect.stringMatching(/1 row whose run was deleted/),
    ]);
    await launch('aged', ['c']);
    await expire('aged', { keepLatest: true });
    await expire('aged/b');
    expect(await launch('aged', ['a', 'b', 'c', 'd'])).toMatchObject({
      status: 'completed',
      counts: { completed: 2, queued: 0 },
    });
    expect(charged).toEqual(['a', 'b', 'c', 'd']);
  });

  test('in a pilot of stored rows, which stays as large as it was', async () => {
    const keys = Array.from({ length: 600 }, (_, n) => `${n}`);
    await launch('paged', keys, { first: 2 });
    await s.client.delete({ ids: ['paged/0'] });
    expect((await launch('paged', keys, { first: 3 })).counts.completed).toBe(2);
    expect(charged.toSorted()).toEqual(['0', '1', '2']);
  });

  test('after 0.2.0 has launched it, and then left it out', async () => {
    await launchAsReleased('released', ['a', 'b']);
    await s.client.delete({ ids: ['released/a'] });
    await launchAsReleased('released', ['b'], { relaunch: true });
    await launch('released', ['a', 'b']);
    expect(charged.toSorted()).toEqual(['a', 'b']);
  });

  test('when it expires in an open batch, which is resumed and launched again', async () => {
    await launch('open', ['a', 'bad', 'held']);
    await Promise.all([expire('open/a'), expire('open/bad')]);
    const batch = s.client.getBatch('open');
    await batch.resume();
    await s.client.get('open/held').approve('call');
    await until(async () => (await batch.progress()).status === 'completed');
    await expire('open', { keepLatest: true });
    await launch('open', ['a', 'bad', 'held']);
    expect(charged.toSorted()).toEqual(['a', 'bad']);
  });

  test('when another row has opened the batch again', async () => {
    await launch('reopened', ['a', 'b']);
    await s.client.delete({ ids: ['reopened/a'] });
    s.model.play((request) =>
      request.messages.length > 5 ? script(request) : [toolCall('refund', { row: 'b' }, 'r')],
    );
    await s.client.get('reopened/b').send('Refund it.');
    await s.settle(s.client.get('reopened/b'), 'waiting');
    await expire('reopened', { keepLatest: true });
    await s.client.getBatch('reopened').resume();
    await s.client.get('reopened/b').approve('r');
    await until(async () => (await s.client.getBatch('reopened').progress()).status === 'completed');
    expect(await s.client.exists('reopened/a')).toBe(false);
  });

  test.each([
    ['a filter', (id) => s.client.delete({ labels: { job: id } })],
    ['retention', (id) => Promise.all([expire(id), expire(`${id}/a`)])],
  ])('after %s has taken the whole batch, until its id is freed', async (name, take) => {
    const id = name.replace(' ', '-');
    const again = () => launch(id, ['a'], { labels: { job: id } });
    await again();
    await until(async () => (await count(`WorkflowId = '${id}' AND ExecutionStatus = 'Completed'`)) > 0);
    await take(id);
    await expect(again()).rejects.toThrow(`longhaul delete ${id}`);
    expect([(await s.client.delete({ ids: [id] })).deleted, charged]).toEqual([[id], ['a']]);
    await again();
    expect(charged).toEqual(['a', 'a']);
  });
});

test('rows that the input has lost stay in the results and the cost, with a notice, and are not resumed', async () => {
  await launch('lost', ['a', 'bad', 'never'], { first: 2 });
  const { usd, notices } = await launch('lost', ['b']);
  expect([Math.round(usd), notices]).toEqual([
    2,
    [expect.stringMatching(/2 rows that ran/), expect.stringMatching(/1 row that had not run/)],
  ]);
  await s.client.getBatch('lost').resume();
  await settle(s.client.getBatch('lost'));
  expect(await readRows('lost', 'text')).toEqual(['did b', 'did a', undefined]);
  expect(await readRows('lost', 'key', 'reports')).toEqual(['b', 'a', 'bad']);
  await s.client.delete({ ids: ['lost/bad'] });
  expect(await readRows('lost')).toEqual(['b', 'a']);
  await launch('lost', ['a', 'b']);
  expect([await readRows('lost'), s.model.requestCount]).toEqual([['a', 'b'], 6]);
});

describe('a long key', () => {
  const urls = ['a', 'b'].map((end) => `https://example.com/${'path/'.repeat(100)}${end}`);
  async function listIds(prefix) {
    const ids = [];
    for await (const { workflowId } of s.temporal.workflow.list({ query: `WorkflowId STARTS_WITH '${prefix}'` }))
      ids.push(workflowId);
    return ids;
  }

  test('names its row in results, launches, forks and comparisons, under an id that every database holds', async () => {
    await launch('long', urls);
    await launch('long', urls);
    const fork = await s.client.getBatch('long').fork({ id: `long${'-'.repeat(196)}`, dry: true });
    expect((await settle(fork)).counts.completed).toBe(2);
    expect([await readRows('long'), await readRows(fork.id), charged.toSorted()]).toEqual([urls, urls, urls]);
    expect((await fork.diff('long')).same).toBe(2);
    expect((await listIds('long')).filter((id) => id.length > 255)).toEqual([]);
  });

  test('leaves room for sub-agents five deep, which a deletion finds', async () => {
    s.model.play(({ system, messages }) =>
      messages.length > 1 || textOf(system) === 'level6'
        ? [text('done')]
        : [toolCall(textOf(system), { prompt: 'go' })],
    );
    await settle(await s.client.startBatch('level0', keyed(urls.slice(1)), { id: 'deep' }));
    await until(async () => (await listIds('deep/https')).length === 6);
    expect((await listIds('deep/')).filter((id) => id.length > 255)).toEqual([]);
    await s.client.delete({ ids: ['deep'] });
    await until(async () => (await listIds('deep')).length === 0);
  });

  test('that 0.2.0 has run keeps its id', async () => {
    const [id, ran, later] = ['b'.repeat(150), 'k'.repeat(200), 'l'.repeat(200)];
    await launchAsReleased(id, [ran, later], { first: 1 });
    expect((await launch(id, [ran, later])).notices).toBeUndefined();
    expect([charged, (await readRows(id, 'id')).map(({ length }) => length)]).toEqual([
      [ran, later],
      [351, 218],
    ]);
    expect((await settle(await s.client.getBatch(id).fork({ dry: true }))).counts.completed).toBe(2);
  });
});
