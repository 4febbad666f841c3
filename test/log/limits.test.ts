import { budgetLeft, overBudget, ownBudget, shareBudget } from '../../src/log/budget.js';
import { apply, fold } from '../../src/log/fold.js';
import { toParent } from '../../src/log/input.js';

const spend = (usd) => ({ inputTokens: 1, outputTokens: 1, usd });
const reply = (step, more) => ({
  type: 'reply',
  step,
  content: [],
  stop: 'answer',
  spend: spend(1),
  tokens: 1,
  ...more,
});
const calling = (...names) => ({
  stop: 'calls',
  content: names.map((name, n) => ({ type: 'tool_use', id: `c${n}`, name, input: {} })),
});

function open(budget) {
  const spec = { format: 2, name: 'a', budget: { usd: 10, steps: 7 }, traits: { aide: { delegates: true }, look: {} } };
  return fold([
    { type: 'begun', execution: 'e', input: { prompt: 'go', budget } },
    { type: 'opened', spec, service: {} },
  ]);
}

describe('budgets', () => {
  test("a limit given at the start replaces only that one of the agent's", () => {
    expect(ownBudget(open({ usd: 20 }))).toEqual({ usd: 20, steps: 7 });
  });

  test('wasted requests, discarded replies and summaries count as money spent', () => {
    const state = open();
    apply(state, { type: 'wasted', spend: spend(4) });
    apply(state, { type: 'discarded', error: {}, spend: spend(3) });
    expect(overBudget(state, ownBudget(state))).toBeUndefined();
    apply(state, { type: 'summary', text: 's', room: 0, spend: spend(3) });
    expect(overBudget(state, ownBudget(state)).message).toMatch(/\$10.00 of .* \$10.00.*--max-usd/);
  });

  test('the last allowed step ends the budget of steps', () => {
    const state = open({ steps: 2 });
    apply(state, reply(1));
    expect(overBudget(state, ownBudget(state))).toBeUndefined();
    apply(state, reply(2));
    expect(overBudget(state, ownBudget(state)).message).toContain('--max-steps');
  });

  test("a sub-agent's report replaces its earlier one", () => {
    const state = open();
    apply(state, reply(1, calling('aide')));
    for (const usd of [2, 5]) apply(state, { type: 'spent', step: 1, index: 0, spend: spend(usd), steps: usd });
    expect(budgetLeft(state, ownBudget(state))).toEqual({ usd: 4, steps: 1 });
  });

  test('sub-agents share what is left under the lower of budget and allowance', () => {
    const state = open();
    apply(state, reply(1, calling('aide', 'look', 'aide')));
    expect(shareBudget(state, state.calls)).toEqual({ usd: 4.5, steps: 3 });
    expect(shareBudget(state, state.calls, { usd: 3 })).toEqual({ usd: 1, steps: 3 });
  });
});

test('sub-agents nest five deep, and each knows that it is in a batch', () => {
  const parents = [];
  const call = { id: 'p', step: 1, index: 0 };
  for (let parent = toParent({ batch: 'b' }, call); parent; parent = toParent({ parent }, call)) parents.push(parent);
  expect(parents).toEqual([1, 2, 3, 4, 5].map((depth) => ({ ...call, depth, inBatch: true })));
});

test.each([
  ['pauses', 30, (step) => reply(step, { stop: 'paused' }), 'InvalidReply'],
  ['invalid answers', 3, (step) => reply(step, { stop: 'invalid', feedback: 'No.' }), 'InvalidOutput'],
  ['cut replies', 3, () => ({ type: 'discarded', error: { type: 'OutputTruncated' } }), 'OutputTruncated'],
])('%s fail a run at %i in a row', (_name, limit, entry, type) => {
  const state = open();
  const repeat = (times) => Array.from({ length: times }, () => apply(state, entry(state.step + 1)));
  repeat(limit - 1);
  apply(state, reply(state.step + 1));
  repeat(limit - 1);
  expect(state.failure).toBeUndefined();
  repeat(1);
  expect(state.failure.type).toBe(type);
});
