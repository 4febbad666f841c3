import { upgradeRun } from '../../src/activities/released/index.js';
import { fold } from '../../src/log/fold.js';
import { FORMAT } from '../../src/log/format.js';
import { readCheckpoint, readOutcome } from '../../src/log/migrate.js';
import { emptyState, saveState } from '../../src/log/state.js';

test('an outcome of a newer format is refused, whatever its type', () => {
  for (const type of ['reply', 'opened', 'invented']) {
    expect(() => readOutcome({ type, format: FORMAT + 1 })).toThrow(/newer longhaul.*Upgrade/);
  }
});

test('an outcome of format 1, which names no format, reads as it is', () => {
  const sleep = { type: 'sleep', step: 1, index: 0, until: 5, ref: 'a' };
  expect(readOutcome(sleep)).toEqual(sleep);
});

test('an upgrade is stored in the one shape that 0.1.0 checks, and keeps the frozen agent', async () => {
  const stored = await upgradeRun();
  const opened = { type: 'opened', spec: { format: 1, name: 'old' }, service: {} };
  expect(stored).toMatchObject({ type: 'opened', spec: { format: 2 } });
  expect(fold([opened, stored].map(readOutcome))).toMatchObject({ format: 2, spec: { name: 'old' } });
});

test('what format 1 kept of broken streams reaches the log', () => {
  const wasted = { inputTokens: 1, outputTokens: 1, usd: 2 };
  expect(readCheckpoint({ failures: 1, wasted }).ifCutOff).toEqual({ type: 'wasted', spend: wasted });
});

test('only the fields of the stored format pass to the next execution', () => {
  const saved = saveState({ ...emptyState(), invented: 1, failure: { type: 'Billing' } });
  expect(Object.keys(saved).sort().join(' ')).toBe(
    'askedIds budget budgetSteps calls chat context guarded inbox interrupted key pauses poolFailures repeatKeys requests seen serverCallOpen service setbacks spend step tally title',
  );
});
