import { makeRandom } from '../../bench/bill/workloads.js';
import { boundScore } from '../../src/client/eval/interval.js';
import { judge } from '../../src/client/eval/pick.js';

const trial = (model, wrong, usd = 1) => ({ model, usd, wrong: Array.from({ length: wrong }) });

test('the interval is that of the tables, and holds for a large batch', () => {
  expect(boundScore(8, 10, 1)).toEqual({ low: expect.closeTo(0.4439, 4), high: expect.closeTo(0.9748, 4) });
  expect(boundScore(0, 10, 1)).toEqual({ low: 0, high: expect.closeTo(0.3085, 4) });
  expect(boundScore(9000, 10_000, 1)).toEqual({ low: expect.closeTo(0.894, 3), high: expect.closeTo(0.906, 3) });
});

test.each([
  [80, 3],
  [300, 1],
  [300, 5],
])('with %s rows and %s models just under the bar, at most 5 of 100 trials pick one', (rows, models) => {
  const random = makeRandom(rows + models);
  const draw = () => Array.from({ length: rows }, random).filter((chance) => chance >= 0.899).length;
  // Whether any is picked depends only on the best, so each such case is judged once.
  const picks = new Map();
  function pick() {
    const best = Math.min(...Array.from({ length: models }, draw));
    const others = Array.from({ length: models - 1 }, () => trial('worse', rows));
    if (!picks.has(best)) picks.set(best, judge([trial('best', best), ...others], rows, 0.9).pick);
    return picks.get(best);
  }
  expect(Array.from({ length: 1000 }, pick).filter(Boolean).length).toBeLessThanOrEqual(50);
});

test('the pick is the cheapest that is sure, and the rows that it asks for would give one', () => {
  expect(judge([trial('dear', 0, 9), trial('good', 1, 2), trial('doubtful', 15, 1)], 200, 0.9).pick).toBe('good');
  const { pick, moreRows } = judge([trial('only', 0)], 20, 0.9);
  expect([
    pick,
    judge([trial('only', 0)], 20 + moreRows, 0.9).pick,
    judge([trial('only', 0)], 19 + moreRows, 0.9).pick,
  ]).toEqual([null, 'only', null]);
});
