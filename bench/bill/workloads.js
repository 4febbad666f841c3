// The simulated jobs. Sizes are in tokens and times in seconds; each varies from row to row.
const HOUR = 3600;
const usual = { rows: 60, shared: 250, prompt: 100, results: 100, callS: 2, deadlineS: 12 * HOUR, hasTools: true };

/**
 * `steps` is the least and the most that a run takes. `askS` is the wait for an approval after each step.
 * `timesLive` sets the deadline as a multiple of the time that live requests take.
 */
export const WORKLOADS = [
  { name: 'documents', prompt: 5000, steps: [1, 1], output: 400 },
  { name: 'short tickets', steps: [2, 4], output: 500 },
  { name: 'long handbook', shared: 21_000, steps: [4, 4], output: 60 },
  { name: 'long tool loop', shared: 3000, prompt: 500, steps: [15, 30], output: 200, results: 1500, callS: 5 },
  { name: 'slow approvals', shared: 2000, prompt: 4000, steps: [5, 5], output: 200, results: 500, askS: 900 },
  { name: 'output-heavy', shared: 1500, prompt: 300, steps: [1, 1], output: 4000, hasTools: false },
  // At ten times the size, the rate limit makes this job need over half of its time.
  { name: 'tight deadline', prompt: 2000, steps: [3, 3], output: 400, deadlineS: 2 * HOUR, outputPerMinute: 10_000 },
  { name: 'slow tools', prompt: 1000, steps: [4, 4], output: 500, callS: 600, timesLive: 1.5 },
].map((workload) => ({ ...usual, ...workload }));

export const SIZES = [1, 10];
export const HIT_RATES = [0.3, 0.6, 0.98];
export const DELAYS = { '3 min': 180, '40 min': 2400, '3 h': 3 * HOUR, never: Infinity };

/** Numbers from 0 to 1 that depend on the seed alone. */
export function makeRandom(seed) {
  let state = Math.imul(seed, 0x9e3779b1) >>> 0;
  return () => {
    state = (Math.imul(state, 1_664_525) + 1_013_904_223) >>> 0;
    return (Math.imul(state ^ (state >>> 15), 0x2c1b3c6d) >>> 0) / 2 ** 32;
  };
}

/** All that is left to chance in a row is drawn here, so that every route meets the same job. */
export function drawRows({ rows, prompt, steps: [least, most], output, results, callS, askS = 0 }, random) {
  const vary = (mean) => Math.round(mean * (0.5 + random()));
  const drawStep = () => ({
    output: vary(output),
    results: vary(results),
    callMs: vary(callS * 1000),
    askMs: vary(askS * 1000),
    luck: random(),
    place: random(),
  });
  return Array.from({ length: rows }, () => ({
    prompt: vary(prompt),
    steps: Array.from({ length: least + Math.floor(random() * (most - least + 1)) }, drawStep),
  }));
}
