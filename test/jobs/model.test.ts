/**
 * Drives the real ledger, pool and scheduler with simulated runs. `model/world.ts` checks three things all along:
 * - money: only open live requests overshoot a limit, and the ledger's total is the real bill, with each reply once;
 * - slots: no more rows work than `concurrency` allows;
 * - answers: no run waits for ever, and a resume with enough money completes the job.
 */
import fc from 'fast-check';
import { World } from './model/world.js';

const MISHAPS = ['cancel', 'terminate', 'resume', 'message', 'cancelJob', 'resumeJob'];

const job = {
  seed: fc.noShrink(fc.integer({ min: 1, max: 2 ** 31 - 2 })),
  // No rows make a lone run.
  rows: fc.constantFrom(0, 0, 1, 3, 8),
  concurrency: fc.constantFrom(1, 2, 4),
  fanOut: fc.constantFrom(0, 2, 5, 30),
  usd: fc.constantFrom(20, 4, 1, 0.3),
  steps: fc.constantFrom(undefined, undefined, 8),
  batchedShare: fc.constantFrom(0, 0.5, 1),
  isFrugal: fc.boolean(),
  continueShare: fc.constantFrom(0, 0.2),
};

const network = (dropShare) => ({
  dropShare,
  repeatShare: fc.constantFrom(0, 0.3),
  maxDelayMs: fc.constantFrom(20, 2000, 100_000),
});
const [reorders, drops] = [network(fc.constant(0)), network(fc.constantFrom(0.05, 0.3))];

const mishaps = (...kinds) =>
  fc.array(fc.record({ kind: fc.constantFrom(...kinds), atMs: fc.integer({ min: 1, max: 400_000 }) }), {
    maxLength: 12,
    size: 'max',
  });

test.each([
  ['late and repeated messages', reorders, fc.constant([])],
  ['lost messages', drops, fc.constant([])],
  ['cancels, terminations and resumes', reorders, mishaps(...MISHAPS)],
  ['a ledger that is lost', reorders, mishaps('loseLedger', 'resumeJob')],
  ['all of that', drops, mishaps(...MISHAPS, 'loseLedger')],
])('money, slots and answers hold under %s', (_name, network, mishaps) => {
  const scenarios = fc.noBias(fc.record({ ...job, ...network, mishaps }));
  const play = (scenario) => new World(scenario).play();
  // For a deeper search, as after a change to the protocol: MODEL_RUNS=5000.
  const numRuns = Number(process.env.MODEL_RUNS ?? 60);
  expect(() =>
    fc.assert(fc.property(scenarios, play), { seed: 7, numRuns, endOnFailure: true, includeErrorInReport: true }),
  ).not.toThrow();
});
