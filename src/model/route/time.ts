/** How long a request may wait for a message batch, so that its job can still end in time with live requests. */
import { type Batching, MIN_ROWS_FOR_TRIALS, type Outlook } from '../../log/route.js';
import { getSpec, type RunState } from '../../log/state.js';
import type { Forecast } from './forecast.js';
import { listAgents, mean, readSeen, type Seen, sumSteps } from './seen.js';
import { countStepsLeft, expectResults, meanOutput } from './shape.js';

const MIN_TIME_LEFT_MS = 60_000;
const MIN_WAIT_MS = 10_000;
const MAX_CANCEL_MS = 10 * 60_000;
/** The time that live requests need is taken this many times, and up to half more while few runs have ended. */
const SAFETY = 1.2;
/** A job that needs no more than this share of its time, by cautious guesses, can do without measuring. */
const AMPLE_SHARE = 1 / 5;
/** The cautious guesses. The rate limits are those of Anthropic's lowest standard tier. */
const GUESS = { steps: 20, callS: 5, firstTokenS: 2, tokensPerS: 50, rpm: 1000, ipm: 2000, opm: 400 };

export interface Window extends Pick<Batching, 'until' | 'giveUpAt'> {
  /** All the time that the job has to spare. */
  spareMs: number;
  /** The job may not have that time after all, since no run has ended yet. */
  isDoubtful: boolean;
}

/** Nothing if the request has to go live. */
export function findWindow(state: RunState, outlook: Outlook, forecast: Forecast, now: number): Window | undefined {
  const left = (outlook.deadline ?? now) - now;
  if (left < MIN_TIME_LEFT_MS) return undefined;
  const { seen, steps, shared } = forecast;
  const tally = outlook.seen ?? state.seen;
  // A sub-agent must leave time for the rest of its parent's run.
  const others = listAgents(tally).filter((agent) => agent !== getSpec(state).name);
  const need =
    estimateLiveMs(seen, outlook, state.step, steps[0].input - shared.tokens) +
    Math.max(0, ...others.map((agent) => estimateLiveMs(readSeen(tally, agent), outlook, 0, 0)));
  const cancelMs = Math.min(MAX_CANCEL_MS, left / 10);
  const ends = sumSteps(seen, 'end');
  const safety = SAFETY + 0.5 / Math.sqrt(1 + ends);
  const isDoubtful = ends === 0 && need > left * AMPLE_SHARE;
  // A small job has no scouts, and guesses alone must not keep it from trying.
  const isFirstTry = outlook.rows < MIN_ROWS_FOR_TRIALS && seen('live') + seen('lost') + state.poolFailures === 0;
  const spareMs = Math.max(left - safety * need - cancelMs, isFirstTry ? left / 3 : 0);
  const waitMs = Math.min(left / 2, spareMs);
  // A wait that is far shorter than message batches have taken would only use up time.
  if (waitMs < Math.max(MIN_WAIT_MS, 500 * (mean(seen, 'batchedS', 'batched') ?? 0))) return undefined;
  const until = Math.floor(now + waitMs);
  return { until, giveUpAt: Math.floor(until + cancelMs), spareMs, isDoubtful };
}

/** How long the job's unfinished rows would take live, if they are like a run at `step` with `context` tokens of its own. */
function estimateLiveMs(seen: Seen, { rows, unfinished, concurrency }: Outlook, step: number, context: number): number {
  const hasEnds = sumSteps(seen, 'end') > 0;
  const countLeft = (from: number) => (hasEnds ? countStepsLeft(seen, from) : Math.max(GUESS.steps, from));
  // Other rows may be behind this one, or not have started.
  const notMade = Math.min(rows * countLeft(0) - sumSteps(seen, 'n'), unfinished * countLeft(0));
  const requests = Math.max(unfinished * countLeft(step), notMade);

  const output = meanOutput(seen);
  const replyS = mean(seen, 'liveS', 'live') ?? GUESS.firstTokenS + output / GUESS.tokensPerS;
  // Runs come back from a message batch together, so on average each waits for half of the others' calls.
  const queuedS = (mean(seen, 'queueS', 'queue') ?? 0) / Math.max(1, rows / concurrency / 2);
  const stepS = replyS + (mean(seen, 'callS', 'call') ?? (seen('live') + seen('queue') ? queuedS : GUESS.callS));
  // A run that waits for a person holds no slot.
  const askS = seen('askS') / Math.max(1, seen('ask') + seen('call') + seen('queue'));

  const minutes = (amount: number, limit: 'rpm' | 'ipm' | 'opm') =>
    amount / ((mean(seen, limit, 'limits') ?? GUESS[limit]) || Infinity);
  const input = unfinished * context + (requests - unfinished) * (output + expectResults(seen));
  const limitedS =
    60 * Math.max(minutes(requests, 'rpm'), minutes(input / 1000, 'ipm'), minutes((requests * output) / 1000, 'opm'));
  // The last run to start ends one run's time after the others, and the slowest waits longer than most.
  const lastRunS = countLeft(step) * (stepS + (hasEnds ? 2 : 1) * askS);
  return 1000 * (Math.max(((requests - countLeft(step)) * stepS) / concurrency, limitedS) + lastRunS);
}
