import { BatchAlerts } from '../../src/jobs/alerts.js';

const counts = { queued: 90, running: 5, waiting: 0, completed: 5, failed: 0, cancelled: 0 };
const memo = (more) => ({ counts, usd: 1, limit: 25, ...more });

test('a batch is late as soon as even its best pace misses the deadline', () => {
  const alerts = new BatchAlerts('b', { usd: 25 });
  const take = (low, count) =>
    alerts.take(memo({ deadline: 60_000, sample: { count }, projection: { msLeft: { low } } }), 0);
  expect([take(59_000, 5), take(61_000, 4)]).toEqual([[], []]);
  expect(take(61_000, 5)).toMatchObject([{ type: 'late', message: expect.stringMatching(/will miss.*95 rows/) }]);
  expect(take(90_000, 6)).toEqual([]);
});

test("a row's own limit does not hide the batch's stop, and a continue-as-new repeats nothing", () => {
  const alerts = new BatchAlerts('b', { usd: 25 });
  const error = { type: 'BudgetExceeded', message: 'Raise it with --max-usd.' };
  alerts.noteFailure('b/1', error, false);
  const stopped = memo({ usd: 25, stopped: error });
  expect(alerts.take(stopped, 0).map(({ type, runId }) => `${type} ${runId}`)).toEqual([
    'failed b/1',
    'budget b',
    'failed b',
  ]);
  expect(new BatchAlerts('b', { usd: 25, carried: { alerts: alerts.saved } }).take(stopped, 0)).toEqual([]);
});
