import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { readRows, toStartOptions } from '../../src/client/job.js';
import { defineAgent, subagent } from '../../src/index.js';
import { apiError, sequence, text, toolCall } from '../../src/testing/index.js';
import { startStack, until } from '../support/stack.js';

const agent = defineAgent({ name: 'main', tools: [subagent(defineAgent({ name: 'helper' }))] });

let s;
beforeAll(async () => (s = await startStack([agent])));
afterAll(() => s.close());
beforeEach(() => s.model.play(() => [text('ok')]));

const item = (key, tenant) => ({ key, prompt: 'Go', labels: { tenant } });
const run = async (items, options) => (await s.client.startBatch(agent, items, options)).wait();

/** A list reads a run's memo, and a report its log. */
async function labelsOf(id) {
  const { labels } = await s.client.get(id).report();
  expect((await s.client.find(id)).labels).toEqual(labels);
  return labels;
}

test("an item's labels go over the batch's, and find and delete its run alone", async () => {
  const labels = { job: 'night', tenant: 'none' };
  await run([item('a', 'acme'), item('b', 'bolt'), { key: 'c', prompt: 'Go' }], { id: 'own', labels });
  expect([await labelsOf('own/a'), await labelsOf('own/c')]).toEqual([{ job: 'night', tenant: 'acme' }, labels]);
  const filter = { labels: { job: 'night', tenant: 'acme' } };
  await until(async () => (await s.client.list({ ...filter, status: 'completed' })).length > 0);
  expect((await s.client.delete(filter)).deleted).toEqual(['own/a']);
});

test('the rows of stored pages have theirs too', async () => {
  await run(
    Array.from({ length: 600 }, (_, n) => item(n, `t${n}`)),
    { id: 'paged', first: 2 },
  );
  expect(await labelsOf('paged/1')).toEqual({ tenant: 't1' });
});

test('a row keeps its labels when the batch is resumed, and passes them to sub-agents and forks', async () => {
  s.model.play(() => apiError(400, 'invalid_request_error', 'No.'));
  expect((await run([item('a', 'acme')], { id: 'again', labels: { job: 'x' } })).counts.failed).toBe(1);
  s.model.play(sequence([toolCall('helper', { prompt: 'Help' })], [text('Helped.')], [text('ok')]));
  const batch = s.client.getBatch('again');
  await batch.resume();
  expect((await batch.wait()).counts.completed).toBe(1);
  const { steps } = await s.client.get('again/a').report();
  await (await batch.fork({ id: 'copy' })).wait();
  for (const id of ['again/a', steps[0].calls[0].subagent, 'copy/a']) {
    expect(await labelsOf(id)).toEqual({ job: 'x', tenant: 'acme' });
  }
});

test.each([
  ['with keys', ['a', 'b']],
  ['without', [undefined, undefined]],
])('a second launch %s pays for no row again, and refuses other labels on one that has run', async (id, [a, b]) => {
  await run([item(a, 'acme'), item(b, 'typo')], { id, first: 1 });
  for (const changed of [item(a, 'bolt'), { key: a, prompt: 'Go' }]) {
    await expect(run([changed], { id })).rejects.toThrow('or its labels have');
  }
  expect((await run([item(a, 'acme'), item(b, 'bolt')], { id })).counts.completed).toBe(2);
  expect(s.model.requestCount).toBe(2);
});

test('labels that are not valid start nothing', async () => {
  const many = Object.fromEntries(Array.from({ length: 20 }, (_, n) => [`l${n}`, 'x']));
  await expect(run([item('a', 'x'), item('b', undefined)])).rejects.toThrow(/item 2 \(b\).*the label "tenant"/);
  await expect(run([{ prompt: 'Go', labels: ['x'] }])).rejects.toThrow('labels must be an object');
  await expect(run([item('a', 'x')], { labels: many })).rejects.toThrow('at most 20');
  expect(s.model.requestCount).toBe(0);
});

describe("a table's columns", () => {
  const labels = { tenant: 't-{{ Shop }}', job: 'sort' };
  async function read(name, content, job = { prompt: 'Row {{id}}', key: 'id' }) {
    writeFileSync(join(s.home, name), content);
    return readRows(join(s.home, name), { ...job, labels });
  }

  test.each([
    ['rows.csv', 'id,shop\n1,north\n2,7\n'],
    ['rows.jsonl', '{"id":1,"shop":"north"}\n{"id":2,"shop":7}\n'],
  ])('label the rows of %s, and the batch gets the rest', async (id, content) => {
    const { rows, table } = await read(id, content);
    await run(rows, { ...toStartOptions({ each: id, labels }), id, table });
    expect([await labelsOf(`${id}/1`), await labelsOf(`${id}/2`), (await s.client.find(id)).labels]).toEqual([
      { job: 'sort', tenant: 't-north' },
      { job: 'sort', tenant: 't-7' },
      { job: 'sort' },
    ]);
  });

  test.each([
    ['a.csv', 'id,store\n1,north\n', /no column "Shop"/],
    ['a.jsonl', '{"id":1,"store":"north"}\n', /no column "Shop"/],
    ['a.csv', 'id,shop\n1,north\n2, \n', /Line 3 of .* has no value for a label\. Fill in its "Shop"/],
    ['a.csv', 'id,shop\n1,"two\nlines"\n', /Line \d of .* cannot be labelled: the label "tenant"/],
  ])('are checked before anything starts (%#)', async (name, content, message) => {
    await expect(read(name, content)).rejects.toThrow(message);
  });

  test('are missing from a file of lines', async () => {
    await expect(read('a.txt', 'One\nTwo\n', {})).rejects.toThrow('no columns for a label');
  });
});
