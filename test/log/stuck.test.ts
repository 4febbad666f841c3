import { hasWaited } from '../../src/log/stuck.js';
import { describeDone } from '../../src/agent/done.js';
import { digestCalls } from '../../src/calls/digest.js';
import { makeResult } from '../../src/calls/result.js';
import { defineAgent } from '../../src/index.js';
import { apply, fold } from '../../src/log/fold.js';
import { NO_SPEND } from '../../src/log/prices.js';
import { saveState } from '../../src/log/state.js';
import { findStuck } from '../../src/log/stuck.js';

/** The step after which the run is stuck, if any. `plan` gives each step's calls. */
async function stuckAt(plan, { stuck, between = () => [] } = {}) {
  let state = fold([
    { type: 'opened', spec: { format: 2, name: 'a', traits: {}, ...describeDone({ stuck }) }, service: {} },
  ]);
  for (let step = 1; step <= 45; step++) {
    const calls = plan(step).map((call, index) => ({ input: {}, result: 'same', id: `id_${step}_${index}`, ...call }));
    const content = calls.map(({ id, input }) => ({ type: 'tool_use', id, name: 'tool', input }));
    apply(state, {
      type: 'reply',
      step,
      stop: 'calls',
      content,
      digest: digestCalls(content),
      spend: NO_SPEND,
      tokens: 0,
    });
    for (const [index, { id, input, result, phase }] of calls.entries()) {
      if (phase) apply(state, { type: phase, step, index });
      apply(state, await makeResult({ id, input, step, index, room: 0 }, result, { limits: { whole: 1e6 } }));
    }
    for (const entry of between(step)) apply(state, entry);
    // As after continue-as-new.
    state = fold([{ type: 'carried', items: [], state: saveState(state) }]);
    if (findStuck(state)) return step;
  }
  return undefined;
}

const long = (middle) => `${'a'.repeat(20_000)}${middle}${'a'.repeat(20_000)}`;
const pair = [{ input: { a: 1 }, result: 'one' }, { input: { a: 2 } }];

test.each([
  ['one call', () => [{}], 10],
  ['a cycle of two', (n) => [{ input: { n: n % 2 } }], 20],
  ['a cycle of three with a double', (n) => [{ input: { n: n % 3 > 0 } }], 30],
  ['a cycle of four', (n) => [{ input: { n: n % 4 } }], 40],
  ['keys in any order', (n) => [{ input: n % 2 ? { a: 1, b: 2 } : { b: 2, a: 1 } }], 10],
  ['parallel calls in any order', (n) => (n % 2 ? pair : pair.toReversed()), 10],
  ['a result that names its call', (n) => [{ result: `id_${n}_0 failed` }], 10],
  ['a shortened result', () => [{ result: long('') }], 10],
  ['a change in the part that is left out', (n) => [{ result: long(n + 10) }], undefined],
  ['a check between different edits', (n) => [{ input: n % 2 ? {} : { n } }], undefined],
  ['polling with sleeps', (n) => [n % 2 ? {} : { phase: 'sleep' }], undefined],
  ['an external call', () => [{ phase: 'awaiting' }], undefined],
])('%s', async (_name, plan, step) => expect(await stuckAt(plan)).toBe(step));

test.each([
  ['a message starts the count again', { between: (n) => (n === 9 ? [{ type: 'message', text: 'Hi' }] : []) }, 19],
  ['a summary does not', { between: () => [{ type: 'summary', text: 'So far', spend: NO_SPEND }] }, 10],
  ["nor does a sub-agent's next round", { between: () => [{ type: 'begun', input: { parent: {} } }] }, 10],
  ['it can be tuned', { stuck: { failAt: 4 } }, 4],
  ['it can be turned off', { stuck: false }, undefined],
])('%s', async (_name, options, step) => expect(await stuckAt(() => [{}], options)).toBe(step));

test.each([
  { verify: 'npm test' },
  { maxVerifications: 0 },
  { verify: () => true, verifyTimeout: 'soon' },
  { verify: () => true, verifyTimeout: '30 days' },
  { stuck: 5 },
  { stuck: { warnAt: 5, failAt: 5 } },
])('%j is refused by name', (options) => {
  expect(() => defineAgent({ name: 'a', ...options })).toThrow(Object.keys(options).at(-1));
});

test.each([
  [{ command: 'sleep 5; cat status' }, 5000, true],
  [{ command: 'npm test' }, 5000, false],
  [{ command: 'cat sleep.txt' }, 5, false],
  [{ command: 'jest --watchAll=false apollo await.test.js' }, 5000, false],
  [{ command: 'ng test --no-watch --watch=false' }, 5000, false],
  [{ command: './wait_for_db.sh' }, 5000, true],
  [{ command: './waitForDeploy.sh' }, 5000, true],
  [{ command: 'npm run deployAndWait' }, 5000, true],
  [{ command: "psql -c 'SELECT PG_SLEEP(5)'" }, 5000, true],
  [{ command: 'APOLLO=1 npm test' }, 5000, false],
  [{ command: 'node polling.js' }, 5000, true],
  [{ job: 7 }, 5000, true],
])('the call %j, after %i ms, has waited: %s', (input, ms, waited) => expect(hasWaited(input, ms)).toBe(waited));

test("the times that a command prints are no progress, unlike its counts and another tool's times", async () => {
  const stuckWith = (input, describe) => stuckAt((step) => [{ input, result: describe(step) }]);
  const timed = (step) => `1 failed in 0.${step}s (${step} ms)\n# duration_ms ${step}.5`;
  expect(await stuckWith({ command: 'npm test' }, timed)).toBe(10);
  expect(await stuckWith({ command: 'npm test' }, (step) => `${step} suites passed`)).toBeUndefined();
  expect(await stuckWith({ job: 7 }, timed)).toBeUndefined();
});
