import { z } from 'zod';
import { describeBatchDiff } from '../../src/cli/batch-diff-view.js';
import { defineAgent, subagent } from '../../src/index.js';
import { apiError, text, textOf, toolCall, toolResults } from '../../src/testing/index.js';
import { startStack } from '../support/stack.js';
import { puppet, triesOf } from '../support/tools.js';

const ends = [];
const tools = [puppet('look', { idempotent: true }), puppet('charge'), puppet('refund', { needsApproval: true })];
const clerk = defineAgent({ name: 'clerk', system: 'clerk', tools });
const desk = defineAgent({ name: 'desk', tools: [...tools, subagent(clerk)], onEnd: ({ runId }) => ends.push(runId) });
const sorter = defineAgent({ name: 'sorter', output: z.object({ team: z.string(), urgent: z.boolean() }) });

let s;
beforeAll(async () => (s = await startStack([desk, sorter])));
afterAll(() => s.close());

const promptOf = (request) => textOf(request.messages[0].content);
const table = { columns: ['id', 'label'], key: 'id' };
const toRows = (labels) =>
  Object.entries(labels).map(([id, label]) => ({ key: id, prompt: id, context: { id, label } }));

/** A few of these are stored in pages. */
const toLargeRow = (key) => ({ key, prompt: key, context: { padding: '.'.repeat(15_000) } });

async function settled(starting) {
  const batch = await starting;
  await batch.wait();
  return batch;
}

/** Each prompt makes these calls, and then says "done". */
const playCalls = (calls) =>
  s.model.play((request) => (toolResults(request).length === 0 && calls[promptOf(request)]) || [text('done')]);

test('a dry fork of a batch repeats no effect, and diff names what changed, in sub-agents too', async () => {
  const [charge, ask] = [(tag) => [toolCall('charge', { tag })], [toolCall('clerk', { prompt: 'inner' })]];
  playCalls({ a: charge('a'), b: charge('b'), c: ask, inner: charge('c'), d: [toolCall('look', { tag: 'd' })] });
  const rows = toRows({ a: '', b: '', c: '', d: '', e: '', gone: '', later: '' });
  const night = await settled(s.client.startBatch(desk, rows, { id: 'night', table, first: 6, labels: { by: 'me' } }));
  await s.client.get('night/gone').delete();

  const [refund, broken] = [[toolCall('refund', { tag: 'b' })], apiError(400, 'invalid_request_error', 'no')];
  playCalls({ a: charge('a'), b: refund, c: ask, inner: charge('other'), e: broken });
  const onLeftOut = (count) => leftOut.push(count);
  const leftOut = [];
  await settled(night.fork({ id: 'trial', dry: true, first: 1, onLeftOut }));
  expect(await night.diff('trial')).toMatchObject({ same: 1, a: { only: ['b', 'c', 'd', 'e'] }, b: { only: [] } });
  const trial = await settled(night.fork({ id: 'trial', dry: true }));
  expect([leftOut, ends.includes('trial')]).toEqual([[1], false]);
  expect(await s.client.get('trial/a').report()).toMatchObject({ context: { id: 'a' }, labels: { by: 'me' } });

  const diff = await night.diff(trial);
  expect(diff.same).toBe(2);
  expect(diff.changed).toEqual([
    {
      key: 'b',
      effects: [
        { tool: 'charge', change: 'dropped', from: { tag: 'b' } },
        { tool: 'refund', change: 'added', to: { tag: 'b' } },
      ],
    },
    { key: 'c', effects: [{ tool: 'charge', change: 'input', from: { tag: 'c' }, to: { tag: 'other' } }] },
    { key: 'e', status: { from: 'completed', to: 'failed', error: expect.objectContaining({ type: 'BadRequest' }) } },
  ]);
  expect(await describeBatchDiff(diff)).toMatch(/c +call charge +{"tag":"c"} +{"tag":"other"}/);

  playCalls({ e: charge('e') });
  await trial.resume();
  expect((await trial.wait()).counts.completed).toBe(5);
  expect(['a', 'b', 'c', 'other', 'e'].map((tag) => triesOf(tag).length)).toEqual([1, 1, 1, 0, 0]);

  await expect(night.fork({ id: 'trial', live: true })).rejects.toThrow(/another id/);
  await expect(s.client.startBatch(desk, rows, { id: 'trial', table })).rejects.toThrow(/fork of night/);
  await expect(night.diff('night/a')).rejects.toThrow(/night\/a is a run/);
});

test("a fork's prompt is a template that keeps the row's file, or follows a run's last step", async () => {
  const file = { type: 'document', source: { type: 'text', media_type: 'text/plain', data: 'note '.repeat(4000) } };
  playCalls({});
  const files = await settled(
    s.client.startBatch(desk, [{ key: 'a', prompt: [file, 'Read.'], context: { file: 'a' } }]),
  );
  await expect(files.fork({ prompt: '{{name}}' })).rejects.toThrow(/no column "name"/);
  await settled(files.fork({ prompt: 'Sum up {{file}}.' }));
  expect(s.model.requests.at(-1).messages).toMatchObject([{ content: [file, { text: 'Sum up a.' }] }]);
  await settled(files.fork({ step: 9, prompt: 'Sure of {{file}}?' }));
  expect(s.model.requests.at(-1).messages.map(({ content }) => textOf(content))).toEqual([
    'Read.',
    'done',
    'Sure of a?',
  ]);
});

test("a fork's prompt that names no column gets only those that the origin's named", async () => {
  playCalls({});
  const origin = await settled(
    s.client.startBatch(desk, toRows({ a: 'shop' }), { table: { ...table, template: '{{id}}' } }),
  );
  await settled(origin.fork({ prompt: 'Sort.' }));
  expect(promptOf(s.model.requests.at(-1))).toBe('Sort.\n\na');
});

test('a row whose origin is deleted before its turn fails alone', async () => {
  playCalls({});
  const origin = await settled(s.client.startBatch(desk, 'x y z a b c d e f g'.split(' ').map(toLargeRow)));
  await s.stopWorkers();
  const fork = await origin.fork({ dry: true });
  await s.client.get(`${origin.id}/x`).delete();
  await s.addWorker();
  expect((await fork.wait()).counts).toMatchObject({ failed: 1, completed: 9 });
  expect((await s.client.get(`${fork.id}/x`).report()).error.message).toMatch(/gone/);
});

test("diff scores both sides by the input's labels", async () => {
  const play = (urgent) =>
    s.model.play((request) => [text(JSON.stringify({ team: 'shop', urgent: urgent.includes(promptOf(request)) }))]);
  play('qr');
  const old = await settled(
    s.client.startBatch(sorter, toRows({ p: ' TRUE', q: 'true', r: 'False', s: '' }), { table }),
  );
  play('ps');
  const fork = await settled(old.fork({ dry: true }));
  const { changed, scores } = await old.diff(fork, { expect: [{ column: 'Label', field: 'urgent' }] });
  expect(changed[0]).toEqual({ key: 'p', answer: [{ field: 'urgent', from: false, to: true }] });
  expect(scores).toMatchObject([{ scored: 3, a: 1, b: 2, better: ['p', 'r'], worse: ['q'] }]);
  await expect(old.diff(fork, { expect: [{ column: 'x', field: 'team' }] })).rejects.toThrow(/"x".*"label"/);
  await expect(old.diff(fork, { expect: [{ column: 'label', field: 'x' }] })).rejects.toThrow(/"x".*team, urgent/);
});

test('rows without a key are paired by their content', async () => {
  playCalls({});
  const first = await settled(s.client.startBatch(desk, ['one', 'one', 'two', 'three']));
  const second = await settled(s.client.startBatch(desk, ['two', 'four', 'one', 'one']));
  const { same, a, b } = await first.diff(second);
  expect([same, a.only.length, b.only.length]).toEqual([3, 1, 1]);
});
