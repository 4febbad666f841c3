/** How long a job's runs would take with live requests, going by what they have shown so far. */
import type { Outlook } from '../../log/route.js';
import { mean, type Seen, sumSteps } from './seen.js';
import { countMostStepsLeft, countStepsLeft, expectResults, meanOutput } from './shape.js';

/** The cautious guesses. The rate limits are those of Anthropic's lowest standard tier. */
export const GUESS = { steps: 20, callS: 5, firstTokenS: 2, tokensPerS: 50, rpm: 1000, ipm: 2000, opm: 400 };
/** The guess of the steps counts this much against the first run that ends, and fades quickly with further ones. */
const GUESS_WEIGHT = 0.5;

export interface Run {
  step: number;
  /** Its tokens beyond the shared prefix. */
  context: number;
  /** How long its latest calls took. */
  callS?: number;
}

export interface Work {
  /** How many of the job's unfinished runs to count. They are taken to be like `run`. */
  runs: number;
  run: Run;
  /** How many steps a run is taken to have ahead, until some have ended. */
  guess: number;
}

export function estimateLiveMs(seen: Seen, outlook: Outlook, { runs, run, guess }: Work): number {
  const { rows, unfinished, concurrency } = outlook;
  const ends = sumSteps(seen, 'end');
  const countLeft = (from: number, count = countStepsLeft) => {
    if (ends === 0) return Math.max(guess, from);
    // Short runs end first, so the first few may be far shorter than most.
    const [shown, weight] = [count(seen, from), GUESS_WEIGHT / ends ** 2];
    return (shown + weight * Math.max(guess - from, shown)) / (1 + weight);
  };
  // Other rows may be behind this one, or not have started.
  const meanLeft = Math.min((rows * countLeft(0) - sumSteps(seen, 'n')) / Math.max(1, unfinished), countLeft(0));
  const requests = runs * Math.max(countLeft(run.step), meanLeft);
  const { replyS, callS, askS } = timeStep(seen, outlook, run);
  // No call follows a run's last reply.
  const timeRuns = (count: number, steps: number) => steps * replyS + (steps - count) * callS;
  const othersS = (timeRuns(runs, requests) - timeRuns(1, countLeft(run.step))) / concurrency;
  // The job ends with a long run that started last, and whose approvals took longer than most.
  // The guess of the steps is high already, and is taken with an approval at every other one.
  const lastRunS =
    timeRuns(1, countLeft(run.step, countMostStepsLeft)) + countLeft(run.step) * (ends > 0 ? 2 : 0.5) * askS;
  return 1000 * (Math.max(othersS, timeRateLimits(seen, runs, requests, run)) + lastRunS);
}

/** The seconds of a step's reply, its calls and its approvals. */
function timeStep(seen: Seen, { rows, concurrency }: Outlook, run: Run) {
  // Runs come back from a message batch together, so on average each waits for half of the others' calls.
  const queuedS = (mean(seen, 'queueS', 'queue') ?? 0) / Math.max(1, rows / concurrency / 2);
  const guessS = run.callS ?? (seen('live') + seen('queue') ? 0 : GUESS.callS);
  return {
    replyS: mean(seen, 'liveS', 'live') ?? GUESS.firstTokenS + meanOutput(seen) / GUESS.tokensPerS,
    callS: mean(seen, 'callS', 'call') ?? Math.max(queuedS, guessS),
    // A run that waits for a person holds no slot.
    askS: seen('askS') / Math.max(1, seen('ask') + seen('call') + seen('queue')),
  };
}

/** The seconds that the tightest rate limit takes to let these requests through. */
function timeRateLimits(seen: Seen, runs: number, requests: number, { context }: Run): number {
  const output = meanOutput(seen);
  const input = runs * context + (requests - runs) * (output + expectResults(seen));
  const minutes = (amount: number, limit: 'rpm' | 'ipm' | 'opm') =>
    amount / ((mean(seen, limit, 'limits') ?? GUESS[limit]) || Infinity);
  return (
    60 * Math.max(minutes(requests, 'rpm'), minutes(input / 1000, 'ipm'), minutes((requests * output) / 1000, 'opm'))
  );
}
