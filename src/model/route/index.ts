/** Chooses each request's route and cache marks. All of it is pure, so that a simulation can drive it over hours. */
import { MAX_POOL_FAILURES } from '../../log/pooled.js';
import { type Batching, type CacheMarks, type Outlook } from '../../log/route.js';
import { type RunState } from '../../log/state.js';
import { type Choice, chooseMarks, findCheapest } from './cost.js';
import { type Forecast, forecast } from './forecast.js';
import { sumSteps } from './seen.js';
import { hasAnswered } from './shape.js';
import { findWindow, type Window } from './time.js';
import { weighProbe, winsClearly } from './trial.js';

export { markCache } from './marks.js';
export { observe, observeNoReply, type PerMinute } from './observe.js';

export interface Plan {
  marks: CacheMarks;
  batching?: Batching;
}

interface Facts {
  purpose: 'step' | 'summary';
  outlook?: Outlook;
  canBatch: boolean;
  now: number;
}

export function planRequest(state: RunState, { purpose, outlook, canBatch, now }: Facts): Plan {
  const live = forecast(state, outlook, now);
  // Nothing reads a summary's request again, since the summary replaces it.
  if (purpose === 'summary') return { marks: chooseMarks(live, { isBatched: false }) };
  const mayBatch = canBatch && state.poolFailures < MAX_POOL_FAILURES && !hasAnswered(state);
  const window = mayBatch && outlook && findWindow(state, outlook, live, now);
  return window ? planEither(state, outlook, live, window, now) : planLive(live);
}

const planLive = (live: Forecast): Plan => ({ marks: chooseMarks(live, findCheapest(live).choices[0] as Choice) });

function planEither(state: RunState, outlook: Outlook, live: Forecast, window: Window, now: number): Plan {
  const either = { ...live, spareMs: window.spareMs };
  const usual = findCheapest(either);
  const probe = outlook.trial && weighProbe(either, usual, outlook);
  const hasEnds = sumSteps(live.seen, 'end') > 0;
  const isScout = outlook.trial === 'scout' && !hasEnds;
  // A scout goes live to find out soon how long a run is. Once it has begun so, it goes on so.
  const wouldLearn = !state.lastRequest?.isBatched && (state.step > 0 || !winsClearly(either, usual));
  const mustScout = isScout && (window.isDoubtful || wouldLearn);
  const choice = (mustScout ? findCheapest(live) : (probe?.route ?? usual)).choices[0] as Choice;
  const marks = { ...chooseMarks(either, choice), ...(probe?.keepsShared && { shared: '1h' as const }) };
  if (!choice.isBatched) return { marks };
  // Until a run has ended its later steps are a guess, and a guess holds nobody back from a clear win.
  // The next wave of probes goes out with this run's second batched request, so that it takes one round less.
  const isTrial = probe?.matters && !state.lastRequest?.isBatched && (hasEnds || !winsClearly(either, usual));
  // No row works while a trial holds them back, so it has only the time that the whole job can spare.
  const held = isTrial && findWindow(state, { ...outlook, batched: undefined }, live, now);
  const { until } = held || window;
  return { marks, batching: { until, ...(held && { isTrial: true }) } };
}
