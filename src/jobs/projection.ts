/** What the rest of a batch will take, going by its runs that have completed. */

interface Sums {
  sum: number;
  squares: number;
}

export interface Sample {
  count: number;
  usd: Sums;
  /** The time for which a run had a slot. */
  ms: Sums;
}

/** The range holds the true figure about 19 times in 20, if the runs so far are typical. */
export interface Estimate {
  expected: number;
  low: number;
  high: number;
}

export interface Projection {
  /** The cost of the whole batch. */
  usd: Estimate;
  /** The time left, without any wait for a person. */
  msLeft: Estimate;
}

const add = (n: number, { sum, squares }: Sums = { sum: 0, squares: 0 }) => ({
  sum: sum + n,
  squares: squares + n * n,
});

export const addRun = (sample: Sample | undefined, run: { usd: number; ms: number }): Sample => ({
  count: (sample?.count ?? 0) + 1,
  usd: add(run.usd, sample?.usd),
  ms: add(run.ms, sample?.ms),
});

interface Outlook {
  /** The runs that have not ended, and those of them that wait for nobody. */
  unfinished: number;
  unhindered: number;
  /** The cost of the runs that have ended, and of all. */
  endedUsd: number;
  usd: number;
  concurrency: number;
}

export function project(sample: Sample, { unfinished, unhindered, endedUsd, usd, concurrency }: Outlook): Projection {
  const slots = Math.max(1, Math.min(concurrency, unhindered));
  return {
    usd: estimate(sample.count, sample.usd, unfinished, (rest) => Math.max(usd, endedUsd + rest)),
    msLeft: estimate(sample.count, sample.ms, unhindered, (rest) => Math.round(rest / slots)),
  };
}

/** A prediction interval for the sum of `left` more values. One value says nothing of the spread, so it is its own. */
function estimate(count: number, { sum, squares }: Sums, left: number, finish: (rest: number) => number): Estimate {
  const mean = sum / count;
  const deviation = count > 1 ? Math.sqrt(Math.max(0, squares - sum * mean) / (count - 1)) : mean;
  // This is close to Student's t for 95%, from four values on.
  const t = 1.96 + 3.3 / Math.max(1, count - 1);
  const margin = t * deviation * Math.sqrt(left + (left * left) / count);
  const rest = mean * left;
  return { expected: finish(rest), low: finish(Math.max(0, rest - margin)), high: finish(rest + margin) };
}
