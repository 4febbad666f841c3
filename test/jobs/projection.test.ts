import fc from 'fast-check';
import { addRun, project } from '../../src/jobs/projection.js';

const sampleOf = (costs) => costs.reduce((sample, usd) => addRun(sample, { usd, ms: 1000 }), undefined);
const sum = (values) => values.reduce((a, b) => a + b, 0);

function projectRest(costs, left) {
  const usd = sum(costs);
  return project(sampleOf(costs), { unfinished: left, unhindered: left, endedUsd: usd, usd, concurrency: 10 });
}

test('the range of a pilot of 20 holds the true cost about 19 times in 20', () => {
  const jobs = fc.sample(fc.noBias(fc.array(fc.integer({ min: 1, max: 100 }), { minLength: 200, maxLength: 200 })), {
    seed: 1,
    numRuns: 400,
  });
  const held = jobs.filter((costs) => {
    const { low, high } = projectRest(costs.slice(0, 20), 180).usd;
    return low <= sum(costs) && sum(costs) <= high;
  });
  expect(held.length / jobs.length).toBeGreaterThan(0.91);
  expect(held.length / jobs.length).toBeLessThan(0.99);
});

test('the time left counts the slots, but no more of them than there are rows', () => {
  expect([100, 3].map((left) => projectRest([1, 1], left).msLeft.expected)).toEqual([10_000, 1000]);
});
