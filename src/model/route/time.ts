/** How long a request may wait for a message batch, so that its job can still end in time with live requests. */
import { type Batching, MIN_ROWS_FOR_TRIALS, type Outlook } from '../../log/route.js';
import { getSpec, type RunState } from '../../log/state.js';
import type { Forecast } from './forecast.js';
import { estimateLiveMs, GUESS, type Run } from './need.js';
import { listAgents, mean, readSeen, type Seen, sumSteps } from './seen.js';

const MIN_TIME_LEFT_MS = 60_000;
const MIN_WAIT_MS = 10_000;
/** A run waits for a cancel to take effect, so it keeps this share of its time for that. */
const CANCEL_SHARE = 1 / 8;
const MAX_CANCEL_MS = 10 * 60_000;
/** A job that needs no more than this share of its time, by cautious guesses, can do without measuring. */
const AMPLE_SHARE = 1 / 5;
/** A job waits this share of its time before it knows what it needs. So one that needs two thirds is still in time. */
const BLIND_SHARE = 0.3;
const SAFETY = {
  least: 1.2,
  /** While no run has ended, and the steps are a guess. */
  guessed: 1.7,
  /** These two add to the least, and shrink as runs end. */
  fewEnds: 0.3,
  noAnswer: 6,
};

export interface Window extends Pick<Batching, 'until'> {
  /** All the time that the job has to spare. */
  spareMs: number;
  /** By cautious guesses the whole job is short of time, and no run has ended yet. */
  isDoubtful: boolean;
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
  const estimateNeed = (runs: number, guess: number) => {
    const estimateOther = (agent: string) =>
      estimateLiveMs(readSeen(tally, agent), outlook, { runs, run: NEW_RUN, guess });
    return estimateLiveMs(seen, outlook, { runs, run: own, guess }) + Math.max(0, ...others.map(estimateOther));
  };
  const cautiousNeed = estimateNeed(outlook.unfinished, GUESS.steps);
  // If the runs had more steps ahead than this, live requests would be late too.
  const mostSteps = Math.max(2, GUESS.steps * Math.min(1, left / cautiousNeed));
  const need = estimateNeed(countIdle(outlook), mostSteps);
  const cancelMs = Math.min(MAX_CANCEL_MS, left * CANCEL_SHARE);
  const isDoubtful = sumSteps(seen, 'end') === 0 && cautiousNeed > left * AMPLE_SHARE;
  // A small job has no scouts, and guesses alone must not keep it from trying. Slow calls are no guess.
  const hasQuickCalls = 1000 * (own.callS ?? 0) * GUESS.steps < left * AMPLE_SHARE;
  const isFirstTry =
    outlook.rows < MIN_ROWS_FOR_TRIALS && seen('live') + seen('lost') + state.poolFailures === 0 && hasQuickCalls;
  const spareMs = Math.max(left - chooseSafety(seen) * need - cancelMs, isFirstTry ? left * BLIND_SHARE : 0);
  const waitMs = Math.min(isBlind(state, seen) ? limitBlindWait(seen, left) - cancelMs : left / 2, spareMs);
  // A wait that is far shorter than message batches have taken would only use up time.
  if (waitMs < Math.max(MIN_WAIT_MS, 500 * (mean(seen, 'batchedS', 'batched') ?? 0))) return undefined;
  // While other runs wait, the slots and the rate limit are better used than by one more short wait.
  if (outlook.batched !== undefined && waitMs < Math.min(2 * forecast.batch.ms, left / 5)) return undefined;
  const until = Math.floor(now + waitMs);
  return { until, spareMs, isDoubtful };
}

/** Nothing has shown yet how slow the agent's tools are, or that its runs need none. */
const isBlind = (state: RunState, seen: Seen) =>
  getSpec(state).tools.length > 0 &&
  state.step + seen('call') + seen('queue') + seen('ask') + sumSteps(seen, 'end') === 0;

/** The waits that were in vain count towards the share. */
function limitBlindWait(seen: Seen, left: number): number {
  const lostMs = 1000 * (mean(seen, 'lostS', 'lost') ?? 0);
  return (left + lostMs) * BLIND_SHARE - lostMs;
}

/** How many times over the job allows for the time that live requests need. */
function chooseSafety(seen: Seen): number {
  const ends = sumSteps(seen, 'end');
  // If no message batch has answered in time, another wait promises little, and should risk little.
  if (seen('lost') > 0 && seen('batched') === 0) return SAFETY.least + SAFETY.noAnswer / Math.sqrt(1 + ends);
  return ends === 0 ? SAFETY.guessed : SAFETY.least + SAFETY.fewEnds / Math.sqrt(ends);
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
