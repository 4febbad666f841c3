import { z } from 'zod';
import { describeEvaluation } from '../../src/cli/eval-view.js';
import { defineAgent } from '../../src/index.js';
import { openRows } from '../../src/table/index.js';
import { text, textOf, toolCall, toolResults } from '../../src/testing/index.js';
import { startStack } from '../support/stack.js';
import { DOLLAR, puppet, triesOf } from '../support/tools.js';
import { folderWith } from '../tools/support.js';

const [HAIKU, SONNET] = ['claude-haiku-5-5', 'claude-sonnet-5-6'];
const ends = [];
const sorter = defineAgent({
  name: 'sorter',
  model: HAIKU,
  compactAtTokens: 150_000,
  escalate: [{ model: SONNET }],
  tools: [puppet('pay'), puppet('refund', { needsApproval: true })],
  output: z.object({ team: z.string() }),
  onEnd: ({ runId }) => ends.push(runId),
});

let s;
beforeAll(async () => (s = await startStack([sorter])));
afterAll(() => s.close());

const labels = { a: ' Billing', b: 'returns', c: 'billing', unlabelled: '' };
const rows = Object.entries(labels).map(([key, team]) => ({ key, prompt: key, expected: { team } }));

/** Haiku misplaces one row and garbles another. */
function script(request) {
  const row = textOf(request.messages[0].content);
  if (row === 'a' && toolResults(request).length === 0)
    return ['pay', 'refund'].map((name) => toolCall(name, { tag: 'dry' }));
  const team = row === 'b' && request.model === SONNET ? 'returns' : 'billing';
  return { content: [text(row === 'c' && request.model === HAIKU ? '?' : JSON.stringify({ team }))], usage: DOLLAR };
}

beforeEach(() => s.model.play(script));

test('each named model answers alone and dry, and the cheapest that is good enough is picked', async () => {
  const evaluation = await s.client.evaluate(sorter, rows, { id: 'both', models: [HAIKU, SONNET], min: 0.2 });
  expect(evaluation).toMatchObject({
    rows: 3,
    pick: SONNET,
    candidates: [
      {
        score: 1 / 3,
        wrong: [
          { key: 'b', fields: [{ got: 'billing' }] },
          { key: 'c', error: { type: 'InvalidOutput' } },
        ],
      },
      { score: 1, high: 1, batch: 'both-2', usd: expect.closeTo(3, 1) },
    ],
  });
  expect([triesOf('dry'), ends]).toEqual([[], []]);
  expect(await describeEvaluation(evaluation, { id: 'both', min: 0.2 })).toMatch(
    /b +team is "billing", not "returns"[^]*Pick claude-s/,
  );
});

test('without a model the agent is scored as it is', async () => {
  const { candidates, pick, moreRows } = await s.client.evaluate(sorter, rows, { min: 0.5 });
  expect([candidates[0].model, candidates[0].score, pick, moreRows > 0]).toEqual([HAIKU, 2 / 3, null, true]);
});

test('the candidates share a budget, and with a higher one nothing is paid twice', async () => {
  const options = { id: 'short', models: [SONNET, HAIKU], min: 0.01, concurrency: 1 };
  const first = await s.client.evaluate(sorter, rows, { ...options, budget: { usd: 1.5 } });
  expect([first.pick, first.candidates.map(({ error }) => error.type)]).toEqual([
    null,
    ['BudgetExceeded', 'BudgetExceeded'],
  ]);
  const { candidates } = await s.client.evaluate(sorter, rows, { ...options, budget: { usd: 9 } });
  expect(candidates.map(({ score }) => score)).toEqual([1, 1 / 3]);
  expect(s.model.requests.filter(({ model }) => model === SONNET)).toHaveLength(4);
});

test('a field that the answers lack is refused before the next model is paid for', async () => {
  const evaluating = s.client.evaluate(sorter, [{ prompt: 'b', expected: { tean: 'x' } }], { models: [HAIKU, SONNET] });
  await expect(evaluating).rejects.toThrow('no field "tean". Use one of: team.');
  expect(s.model.requestCount).toBe(1);
});

test('a withheld column is in no prompt and no context, however it is spelt', async () => {
  const file = `${folderWith({ 'rows.csv': '\ufeffid,Team ,body\r\n1,SECRET,Help\r\n' })}/rows.csv`;
  const open = (template) => openRows(file, { template, withheld: ['team'], maxRows: 9 });
  const { rows: read, table } = await open('Sort:');
  for await (const { withheld, ...row } of read)
    expect([withheld, JSON.stringify(row).includes('SECRET')]).toEqual([['SECRET'], false]);
  expect(table.columns).toEqual(['id', 'body']);
  await expect(open('Sort: {{TEAM}}')).rejects.toThrow(/holds the right answers/);
});

test('some rows of a batch can be forked to another model, and a dry batch is never launched as a real one', async () => {
  const items = ['b', 'c'].map((key) => ({ key, prompt: key }));
  const batch = await s.client.startBatch(sorter, items, { id: 'rehearsal', model: HAIKU, dry: true });
  await batch.wait();
  async function forkKeys(options) {
    const fork = await batch.fork({ ...options, model: SONNET });
    await fork.wait();
    const keys = [];
    for await (const { key, status } of fork.results()) keys.push(`${key} ${status}`);
    return keys;
  }
  expect([await forkKeys({ status: 'failed' }), await forkKeys({ key: ['b'] })]).toEqual([
    ['c completed'],
    ['b completed'],
  ]);
  await expect(batch.fork({ key: 'z' })).rejects.toThrow(/no run with the key "z"/);
  await expect(batch.fork({ status: 'cancelled' })).rejects.toThrow(/no such row that is cancelled/);
  await expect(s.client.startBatch(sorter, items, { id: 'rehearsal' })).rejects.toThrow(/is dry/);
  await expect(s.client.startBatch(sorter, items, { id: 'rehearsal', dry: true, model: SONNET })).rejects.toThrow(
    /runs on/,
  );
});
