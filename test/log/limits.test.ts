import { describeOverBudget, ownBudget, totalsOf } from '../../src/log/budget.js';
import { apply, fold } from '../../src/log/fold.js';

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

const overBudget = (state) => describeOverBudget('run', totalsOf(state), ownBudget(state));

describe('budgets', () => {
  test("a limit given at the start replaces only that one of the agent's", () => {
    expect(ownBudget(open({ usd: 20 }))).toEqual({ usd: 20, steps: 7 });
  });

  test('wasted requests, discarded replies and summaries count as money spent', () => {
    const state = open();
    apply(state, { type: 'wasted', spend: spend(4) });
    apply(state, { type: 'discarded', error: {}, spend: spend(3) });
    expect(overBudget(state)).toBeUndefined();
    apply(state, { type: 'summary', text: 's', room: 0, spend: spend(3) });
    expect(overBudget(state)).toMatch(/\$10.00 of .* \$10.00.*--max-usd/);
  });

  test('the last allowed step ends the budget of steps', () => {
    const state = open({ steps: 2 });
    apply(state, reply(1));
    expect(overBudget(state)).toBeUndefined();
    apply(state, reply(2));
    expect(overBudget(state)).toContain('--max-steps');
  });

  test("a sub-agent's latest report counts, in whatever order they come", () => {
    const state = open();
    apply(state, reply(1, calling('aide')));
    for (const usd of [2, 5, 3])
      apply(state, { type: 'spent', step: 1, index: 0, spend: spend(usd), steps: usd, seq: usd });
    expect(totalsOf(state)).toEqual({ usd: 6, steps: 6 });
  });
});

test.each([
  ['pauses', 30, (step) => reply(step, { stop: 'paused' }), 'InvalidReply'],
  ['invalid answers', 3, (step) => reply(step, { stop: 'invalid', feedback: 'No.' }), 'InvalidOutput'],
  [
    'cut replies',
    3,
    () => ({ type: 'discarded', error: { type: 'OutputTruncated', message: 'Cut.' } }),
    'OutputTruncated',
  ],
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
