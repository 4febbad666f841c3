import { readdirSync } from 'node:fs';
import { z } from 'zod';
import { findPayloadDirectory } from '../../src/history/payloads/ownership.js';
import { defineAgent, defineTool, subagent } from '../../src/index.js';
import { text, textOf, toolCall, toolResults } from '../../src/testing/index.js';
import { startStack, until } from '../support/stack.js';
import { DOLLAR } from '../support/tools.js';

const contexts = [];
const broken = defineTool({
  name: 'broken',
  description: 'Fails.',
  inputSchema: z.object({}),
  run(_, { context }) {
    contexts.push(context);
    throw new Error('No route to the warehouse');
  },
});
const helper = defineAgent({ name: 'helper', system: 'helper', model: 'claude-opus-5-6', tools: [broken] });
const refund = defineTool({
  name: 'refund',
  description: 'Refunds.',
  inputSchema: z.object({}),
  needsApproval: true,
  run: () => 'refunded',
});
const agent = defineAgent({ name: 'main', tools: [broken, refund, subagent(helper)] });
const sorter = defineAgent({ name: 'sorter', output: z.object({ team: z.string(), note: z.string() }) });
const cashier = defineAgent({
  name: 'cashier',
  output: z.looseObject({ total: z.number() }).transform(({ total, ...rest }) => ({ ...rest, cents: total * 100 })),
});

let s;
beforeAll(async () => (s = await startStack([agent, sorter, cashier])));
afterAll(() => s.close());

const promptOf = (request) => textOf(request.messages[0].content);
const echo = (request) => ({ content: [text(`saw ${promptOf(request)}`)], usage: DOLLAR });
const rows = (count) =>
  Array.from({ length: count }, (_, n) => ({ key: n, prompt: `row ${n}`, context: { id: `${n}` } }));
const table = { columns: ['id'], key: 'id' };

async function collect(items) {
  const all = [];
  for await (const item of items) all.push(item);
  return all;
}

/** A run closes after it has told its batch of its end, and the search learns of that later still. */
const untilListed = (batch, status, count) =>
  until(async () => (await s.client.list({ batch, status })).length === count);

test('a pilot of a stored batch projects the whole, and later launches pay only for further rows', async () => {
  s.model.play(echo);
  const launch = async (first) => (await s.client.startBatch(agent, rows(1200), { id: 'pilot', first })).wait();
  expect(await launch(3)).toMatchObject({ status: 'completed', later: 1197, projection: { usd: { expected: 1200 } } });
  await untilListed('pilot', 'completed', 3);
  expect(await launch(5)).toMatchObject({ counts: { completed: 5, queued: 0 }, usd: 5 });
  expect(s.model.requests.map(promptOf).toSorted()).toEqual(rows(5).map(({ prompt }) => prompt));
  await untilListed('pilot', 'completed', 5);
  const results = await collect(s.client.getBatch('pilot').results());
  expect([results.length, results[4], results[5].status]).toEqual([
    1200,
    { id: 'pilot/4', key: '4', prompt: 'row 4', context: { id: '4' }, status: 'completed', text: 'saw row 4', usd: 1 },
    'queued',
  ]);
  const { events } = await s.temporal.workflow.getHandle('pilot').fetchHistory();
  expect(events[0].workflowExecutionStartedEventAttributes.input.payloads[0].data.length).toBeLessThan(2000);
});

test('a run of a pilot that waits for a person does not hold up the rest', async () => {
  s.model.play((request) =>
    promptOf(request) === 'row 0' && toolResults(request).length === 0 ? [toolCall('refund', {})] : echo(request),
  );
  const launch = (first) => s.client.startBatch(agent, rows(3), { id: 'held', first });
  await (await launch(1)).wait();
  expect((await launch(1)).isNew).toBe(false);
  const batch = await launch();
  expect((await batch.wait()).counts).toMatchObject({ waiting: 1, completed: 2 });
  const run = s.client.get('held/0');
  await run.approve((await run.report()).approvals[0].callId);
  await until(async () => (await batch.progress()).status === 'completed');
  expect([(await batch.progress()).counts.completed, s.model.requestCount]).toEqual([3, 4]);
});

test('a stored batch resumes what failed, leaves out what was deleted, and lends to a run that goes on', async () => {
  s.model.play((request) => (promptOf(request) === 'row 1' ? { content: [], stop_reason: 'refusal' } : echo(request)));
  const batch = await s.client.startBatch(agent, rows(600), { id: 'stored', first: 3 });
  expect((await batch.wait()).counts).toMatchObject({ completed: 2, failed: 1 });
  await untilListed('stored', 'completed', 2);
  await untilListed('stored', 'failed', 1);
  await s.client.get('stored/2').delete();
  s.model.play(echo);
  await batch.resume();
  expect((await batch.wait()).counts).toMatchObject({ completed: 2, failed: 0 });
  await untilListed('stored', 'completed', 2);
  await s.client.get('stored/0').send('more');
  await s.client.get('stored/0').wait();
  expect([Math.round((await batch.wait()).usd), s.model.requests.map(promptOf)]).toEqual([4, ['row 1', 'row 0']]);
});

test('a row may change until its run begins, also across a launch without it', async () => {
  s.model.play(echo);
  const launch = async (items, first) =>
    (await s.client.startBatch(agent, items, { id: 'edits', first, table })).wait();
  const edited = (index) => rows(3).with(index, { ...rows(3)[index], prompt: 'edited' });
  await launch(rows(3), 1);
  await launch(edited(2).slice(1));
  await until(async () => (await s.client.list({ batch: 'edits' })).length === 3);
  await expect(launch(edited(0))).rejects.toThrow(/row 0 has changed/);
  expect(s.model.requests.map(promptOf).toSorted()).toEqual(['edited', 'row 0', 'row 1']);
});

test('rows that would all look new are refused', async () => {
  s.model.play(echo);
  await (await s.client.startBatch(agent, ['id', '1'], { id: 'lines' })).wait();
  await expect(s.client.startBatch(agent, rows(1), { id: 'lines', table })).rejects.toThrow(/started from lines/);
  await (await s.client.startBatch(agent, rows(1), { id: 'keyed', table })).wait();
  const unkeyed = { id: 'keyed', table: { columns: ['id'] } };
  await expect(s.client.startBatch(agent, ['row 0'], unkeyed)).rejects.toThrow(/with the key id/);
  const launch = (...columns) => s.client.startBatch(agent, [columns.join()], { id: 'moved', table: { columns } });
  await (await launch('a', 'b')).wait();
  await expect(launch('b', 'a')).rejects.toThrow(/in another order/);
});

test("a key that repeats or names another's run starts nothing, and leaves nothing stored", async () => {
  s.model.play(echo);
  const files = () => readdirSync(findPayloadDirectory(s.client.temporal));
  const before = files();
  await expect(s.client.startBatch(agent, [...rows(700), ...rows(1)])).rejects.toThrow(/item 701 \(0\).*same key/);
  expect(files()).toEqual(before);
  await (await s.client.start(agent, 'mine', { id: 'taken/0' })).wait();
  await until(async () => (await s.client.list()).some(({ id }) => id === 'taken/0'));
  await expect(s.client.startBatch(agent, rows(1), { id: 'taken' })).rejects.toThrow(/belongs to another run/);
  await (await s.client.startBatch(agent, rows(2).slice(1), { id: 'taken' })).wait();
  await expect(s.client.startBatch(agent, rows(2), { id: 'taken' })).rejects.toThrow(/belongs to another run/);
});

test("a row whose key looks like a sub-agent's id is deleted as a run of its own", async () => {
  s.model.play(echo);
  const items = ['a', 'a/1.0-abcdef', '1.0-abcdef'].map((key) => ({ key, prompt: key }));
  await (await s.client.startBatch(agent, items, { id: 'odd' })).wait();
  await untilListed('odd', 'completed', 3);
  const remove = async (...ids) => (await s.client.delete({ ids })).deleted.toSorted();
  expect(await remove('odd/a', 'odd/1.0-abcdef')).toEqual(['odd/1.0-abcdef', 'odd/a']);
  expect(await remove('odd')).toEqual(['odd', 'odd/a/1.0-abcdef']);
});

test('deleting a batch names its fork, which has a copy of the rows', async () => {
  s.model.play(echo);
  const batch = await s.client.startBatch(agent, rows(1), { id: 'origin' });
  await batch.wait();
  await (await batch.fork({ id: 'copy', dry: true })).wait();
  await untilListed('copy', 'completed', 1);
  expect((await s.client.delete({ ids: ['origin'] })).forks).toEqual(['copy', 'copy/0']);
});

test('a large file is stored by itself, and reaches the model whole', async () => {
  s.model.play(() => [text('read')]);
  const file = { type: 'document', source: { type: 'text', media_type: 'text/plain', data: 'word '.repeat(9000) } };
  const batch = await s.client.startBatch(agent, [{ key: 'a/b.txt', prompt: [file, 'Read this.'] }]);
  await batch.wait();
  expect(s.model.requests[0].messages[0].content[0].source).toEqual(file.source);
  expect(await collect(batch.results())).toMatchObject([{ key: 'a/b.txt', prompt: '[document] Read this.' }]);
});

test("a folder's large files are stored as bytes, and reach the model as blocks", async () => {
  s.model.play(() => [text('read')]);
  const pdf = Buffer.from(`%PDF-1.4\n${'%\xff\n'.repeat(4000)}%%EOF\n`, 'latin1');
  const files = [
    { title: 'a.pdf', type: 'application/pdf', bytes: pdf },
    { title: 'b.txt', bytes: Buffer.from('café\r\n'.repeat(2000)) },
  ];
  const items = files.map((attachment) => ({ key: attachment.title, prompt: 'Read this.', attachment }));
  await (await s.client.startBatch(agent, items, { concurrency: 1 })).wait();
  expect(s.model.requests.map(({ messages }) => messages[0].content)).toMatchObject([
    [{ title: 'a.pdf', source: { data: pdf.toString('base64') } }, { text: 'Read this.' }],
    [{ title: 'b.txt', source: { data: 'café\n'.repeat(2000) } }, { text: 'Read this.' }],
  ]);
});

test('the CSV has the fields of a typed answer, also of a long one', async () => {
  const note = (request) => (promptOf(request) === 'row 1' ? 'long '.repeat(900) : 'short');
  s.model.play((request) => ({
    content: [text(JSON.stringify({ team: 'shop', note: note(request) }))],
    usage: DOLLAR,
  }));
  const batch = await s.client.startBatch(sorter, rows(2), { table });
  await batch.wait();
  await untilListed(batch.id, 'completed', 2);
  expect((await collect(batch.csv())).join('')).toBe(
    `\ufeffid,status,team,note,error,usd\r\n0,completed,shop,short,,1\r\n1,completed,shop,${'long '.repeat(900)},,1\r\n`,
  );
});

test('the CSV and a score have the fields that a transform gives', async () => {
  s.model.play(() => [text('{"total":12.5,"currency":"EUR"}')]);
  const batch = await s.client.startBatch(cashier, rows(1), { table });
  await batch.wait();
  expect((await collect(batch.csv())).join('')).toMatch(/id,status,currency,cents,error,usd\r\n0,completed,EUR,1250,/);
  const { scores } = await batch.diff(batch, { expect: [{ column: 'id', field: 'cents' }] });
  expect(scores).toMatchObject([{ field: 'cents', scored: 1 }]);
});

test("triage has the failures, the errors of sub-agents' tools, and each model's cost", async () => {
  s.model.play((request) => {
    if (/row [01]/.test(promptOf(request))) return { content: [], stop_reason: 'refusal', usage: DOLLAR };
    const call = request.system ? toolCall('broken', {}) : toolCall('helper', { prompt: 'help' });
    return { content: toolResults(request).length > 0 ? [text('done')] : [call], usage: DOLLAR };
  });
  const batch = await s.client.startBatch(agent, rows(3), { id: 'morning', context: { shop: 'north' } });
  await batch.wait();
  await untilListed('morning', 'failed', 2);
  await untilListed('morning', 'completed', 1);
  expect(await batch.triage()).toMatchObject({
    failures: [{ type: 'Refusal', count: 2, example: 'morning/0' }],
    toolErrors: [{ tool: 'broken', count: 1, runs: 1, completed: 1, example: 'morning/2' }],
    costs: [
      { agent: 'main', model: 'claude-sonnet-5-6', usd: 4 },
      { agent: 'helper', model: 'claude-opus-5-6', usd: 4 },
    ],
  });
  expect(contexts).toEqual([{ shop: 'north', id: '2' }]);
  expect((await s.client.list({ batch: 'morning', status: 'failed' }))[0].error.type).toBe('Refusal');
});

test('a list has the steps and the cost of an open run', async () => {
  s.model.play((request, n) =>
    n === 0 ? { content: [toolCall('broken', {})], usage: DOLLAR } : { content: [text('Never ends')], fault: 'stall' },
  );
  const run = await s.client.start(agent, 'go');
  await until(() => s.model.requestCount === 2);
  expect(await until(async () => (await s.client.list()).find(({ id }) => id === run.id))).toMatchObject({
    steps: 1,
    usd: 1,
  });
  await run.cancel();
});

test('the CSV has a field that the answer gained after the pilot', async () => {
  s.model.play(() => [text('{"team":"shop","note":"n","size":2}')]);
  await (await s.client.startBatch(sorter, rows(2), { id: 'grown', table, first: 1 })).wait();
  await s.deploy([agent, defineAgent({ name: 'sorter', output: z.object({ team: z.string(), size: z.number() }) })]);
  const batch = await s.client.startBatch('sorter', rows(2), { id: 'grown', table });
  await batch.wait();
  await untilListed(batch.id, 'completed', 2);
  expect((await collect(batch.csv())).join('')).toMatch(
    /team,note,size,.*\r\n0,completed,shop,n,,.*\r\n1,completed,shop,,2,/,
  );
});
