/** Bounds a true score by a sample. Clopper and Pearson's interval is exact, so it is never too narrow. */

const ERROR_RATE = 0.05;
const MAX_ROWS = 250_000;

/** The chance of at least `right` successes in `rows` trials. Logarithms keep the terms of a large table in range. */
function chanceOfAtLeast(right: number, rows: number, rate: number): number {
  let [sum, logTerm] = [0, rows * Math.log(rate)];
  for (let count = rows; count >= right; count--) {
    sum += Math.exp(logTerm);
    logTerm += Math.log((count / (rows - count + 1)) * ((1 - rate) / rate));
  }
  return sum;
}

function findLow(right: number, rows: number, risk: number): number {
  let [low, high] = [0, 1];
  while (high - low > 1e-7) {
    const middle = (low + high) / 2;
    if (chanceOfAtLeast(right, rows, middle) > risk) high = middle;
    else low = middle;
  }
  return low;
}

/** The risk is shared between the two ends of every candidate's interval, so that all hold together. */
const riskFor = (candidates: number) => ERROR_RATE / (2 * candidates);

export function boundScore(right: number, rows: number, candidates: number): { low: number; high: number } {
  const risk = riskFor(candidates);
  return { low: findLow(right, rows, risk), high: 1 - findLow(rows - right, rows, risk) };
}

/** About how many rows would lift `low` to `min`, if the score stayed as it is. Nothing if no batch is that large. */
export function countRowsNeeded(score: number, rows: number, min: number, candidates: number): number | undefined {
  for (let more = rows + 1; score > min && more <= MAX_ROWS; more += Math.ceil(more / 100)) {
    if (chanceOfAtLeast(Math.floor(score * more + 1e-9), more, min) <= riskFor(candidates)) return more;
  }
  return undefined;
}
