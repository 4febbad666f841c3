import { admit, trialsEndAt } from '../../src/jobs/trial.js';

const job = { rows: 600, started: 0, trialsOpen: 0, launchedAt: 0, deadline: 1000, now: 0 };

test('scouts go first, then growing waves of probes, then the rest', () => {
  const waves = [];
  for (let started = 0; started < job.rows; started += waves.at(-1).count) waves.push(admit({ ...job, started }));
  expect(waves.map(({ count, trial }) => `${count} ${trial ?? 'rows'}`).join()).toBe(
    '3 scout,3 probe,9 probe,25 probe,560 rows',
  );
});

test('an open trial holds the others back for an eighth of the time at most', () => {
  const waiting = { ...job, started: 3, trialsOpen: 1 };
  expect([admit({ ...waiting, now: 124 }), admit({ ...waiting, now: 125 })]).toEqual([{ count: 0 }, { count: 597 }]);
});

test('with only a few hours, the others wait for a quick message batch alone', () => {
  expect([2, 5, 12].map((hours) => trialsEndAt(0, hours * 3_600_000) / 60_000)).toEqual([6, 40, 180]);
});

test('a small batch, or one without a deadline, has no trials', () => {
  expect([admit({ ...job, rows: 19 }), admit({ ...job, deadline: undefined })]).toEqual([
    { count: 19 },
    { count: 600 },
  ]);
});
