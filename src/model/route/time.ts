/** How long a request may wait for a message batch, so that its job can still end in time with live requests. */
import { type Batching, MIN_ROWS_FOR_TRIALS, type Outlook } from '../../log/route.js';
import { getSpec, type RunState } from '../../log/state.js';
import type { Forecast } from './forecast.js';
import { listAgents, mean, readSeen, type Seen, sumSteps } from './seen.js';
import { countStepsLeft, expectResults, meanOutput } from './shape.js';

const MIN_TIME_LEFT_MS = 60_000;
const MIN_WAIT_MS = 10_000;
const MAX_CANCEL_MS = 10 * 60_000;
/** A job that needs no more than this share of its time, by cautious guesses, can do without measuring. */
const AMPLE_SHARE = 1 / 5;
/** The cautious guesses. The rate limits are those of Anthropic's lowest standard tier. */
const GUESS = { steps: 20, callS: 5, firstTokenS: 2, tokensPerS: 50, rpm: 1000, ipm: 2000, opm: 400 };

export interface Window extends Pick<Batching, 'until' | 'giveUpAt'> {
  /** All the time that the job has to spare. */
  spareMs: number;
  /** By cautious guesses the whole job is short of time, and no run has ended yet. */
  isDoubtful: boolean;
}

interface Run {
  step: number;
  /** Its tokens beyond the shared prefix. */
  context: number;
  callS?: number;
}

const NEW_RUN: Run = { step: 0, context: 0 };

/** Nothing if the request has to go live. */
export function findWindow(state: RunState, outlook: Outlook, forecast: Forecast, now: number): Window | undefined {
  const left = (outlook.deadline ?? now) - now;
  if (left < MIN_TIME_LEFT_MS) return undefined;
  const { seen, steps, shared } = forecast;
  const tally = outlook.seen ?? state.seen;
  // A sub-agent must leave time for the rest of its parent's run.
  const others = listAgents(tally).filter((agent) => agent !== getSpec(state).name);
  const own = { step: state.step, context: steps[0].input - shared.tokens, callS: timeCalls(state, outlook, now) };
  const estimateNeed = (runs: number, guess: number) =>
    estimateLiveMs(seen, outlook, runs, own, guess) +
    Math.max(0, ...others.map((agent) => estimateLiveMs(readSeen(tally, agent), outlook, runs, NEW_RUN, guess)));
  const cautiousNeed = estimateNeed(outlook.unfinished, GUESS.steps);
  // If the runs had more steps ahead than this, live requests would be late too.
  const mostSteps = Math.max(2, GUESS.steps * Math.min(1, left / cautiousNeed));
  const need = estimateNeed(countIdle(outlook), mostSteps);
  const cancelMs = Math.min(MAX_CANCEL_MS, left / 10);
  const isDoubtful = sumSteps(seen, 'end') === 0 && cautiousNeed > left * AMPLE_SHARE;
  // A small job has no scouts, and guesses alone must not keep it from trying. Slow calls are no guess.
  const hasQuickCalls = 1000 * (own.callS ?? 0) * GUESS.steps < left * AMPLE_SHARE;
  const isFirstTry =
    outlook.rows < MIN_ROWS_FOR_TRIALS && seen('live') + seen('lost') + state.poolFailures === 0 && hasQuickCalls;
  const spareMs = Math.max(left - chooseSafety(seen) * need - cancelMs, isFirstTry ? left / 3 : 0);
  const waitMs = Math.min(isBlind(state, seen) ? limitBlindWait(seen, left) - cancelMs : left / 2, spareMs);
  // A wait that is far shorter than message batches have taken would only use up time.
  if (waitMs < Math.max(MIN_WAIT_MS, 500 * (mean(seen, 'batchedS', 'batched') ?? 0))) return undefined;
  // A message batch is cancelled at the earliest end among its requests, so a short wait would cost the others theirs.
  if (outlook.batched !== undefined && waitMs < Math.min(2 * forecast.batch.ms, left / 5)) return undefined;
  const until = Math.floor(now + waitMs);
  return { until, giveUpAt: Math.floor(until + cancelMs), spareMs, isDoubtful };
}

/** Nothing has shown yet how slow the agent's tools are, or that its runs need none. */
const isBlind = (state: RunState, seen: Seen) =>
  getSpec(state).tools.length > 0 &&
  state.step + seen('call') + seen('queue') + seen('ask') + sumSteps(seen, 'end') === 0;

/** A job that needs two thirds of its time must still make it, however often it has waited in vain. */
function limitBlindWait(seen: Seen, left: number): number {
  const lostMs = 1000 * (mean(seen, 'lostS', 'lost') ?? 0);
  return (left + lostMs) / 3 - lostMs;
}

/** How many times over the job allows for the time that live requests need. It is more while few runs have ended. */
function chooseSafety(seen: Seen): number {
  const ends = sumSteps(seen, 'end');
  // If no message batch has answered in time, another wait promises little, and should risk little.
  if (seen('lost') > 0 && seen('batched') === 0) return 1.2 + 6 / Math.sqrt(1 + ends);
  // The guess for a job without ends is cautious already. A single run may be far shorter than most.
  return ends === 0 ? 1.7 : 1.2 + 1.3 / ends ** 1.5;
}

/** The seconds that the run's latest calls took, without its wait for a slot. The sums get them a reply later. */
const timeCalls = ({ lastRequest: last, poolFailures }: RunState, { at = 0 }: Outlook, now: number) =>
  last && poolFailures === 0 ? (now - Math.max(at, last.at + last.ms)) / 1000 : undefined;

/**
 * The runs that may still have all their work ahead when this request's wait ends. The others use the slots meanwhile,
 * or go into a message batch later, count this run too, and so come back sooner. Those with a slot now may not know of it.
 */
const countIdle = ({ unfinished, waiting = 0, batched = unfinished, concurrency }: Outlook) =>
  Math.min(unfinished, waiting + batched + concurrency);

/**
 * How long so many of the job's unfinished runs would take live, if they are like this one. Until a run has ended,
 * each is taken to have `guess` steps ahead.
 */
function estimateLiveMs(
  seen: Seen,
  { rows, unfinished, concurrency }: Outlook,
  runs: number,
  run: Run,
  guess: number,
): number {
  const { step, context, callS: ownCallS } = run;
  const hasEnds = sumSteps(seen, 'end') > 0;
  const countLeft = (from: number) => (hasEnds ? countStepsLeft(seen, from) : Math.max(guess, from));
  // Other rows may be behind this one, or not have started.
  const meanLeft = Math.min((rows * countLeft(0) - sumSteps(seen, 'n')) / Math.max(1, unfinished), countLeft(0));
  const requests = runs * Math.max(countLeft(step), meanLeft);

  const output = meanOutput(seen);
  const replyS = mean(seen, 'liveS', 'live') ?? GUESS.firstTokenS + output / GUESS.tokensPerS;
  // Runs come back from a message batch together, so on average each waits for half of the others' calls.
  const queuedS = (mean(seen, 'queueS', 'queue') ?? 0) / Math.max(1, rows / concurrency / 2);
  const guessS = ownCallS ?? (seen('live') + seen('queue') ? 0 : GUESS.callS);
  const callS = mean(seen, 'callS', 'call') ?? Math.max(queuedS, guessS);
  // A run that waits for a person holds no slot.
  const askS = seen('askS') / Math.max(1, seen('ask') + seen('call') + seen('queue'));

  const minutes = (amount: number, limit: 'rpm' | 'ipm' | 'opm') =>
    amount / ((mean(seen, limit, 'limits') ?? GUESS[limit]) || Infinity);
  const input = runs * context + (requests - runs) * (output + expectResults(seen));
  const limitedS =
    60 * Math.max(minutes(requests, 'rpm'), minutes(input / 1000, 'ipm'), minutes((requests * output) / 1000, 'opm'));
  // No call follows a run's last reply.
  const workS = requests * replyS + (requests - runs) * callS;
  const runS = countLeft(step) * replyS + (countLeft(step) - 1) * callS;
  // The last run to start ends one run's time after the others, and the slowest waits longer than most.
  // The guess of the steps is high already, and is taken with an approval at every other one.
  const lastRunS = runS + countLeft(step) * (hasEnds ? 2 : 0.5) * askS;
  return 1000 * (Math.max((workS - runS) / concurrency, limitedS) + lastRunS);
}
