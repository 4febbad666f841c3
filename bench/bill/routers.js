// longhaul's own planner, and the fixed routes that it is compared with.
import { admit, trialsEndAt } from '../../dist/jobs/trial.js';
import { findPrices } from '../../dist/log/prices.js';
import { emptyState } from '../../dist/log/state.js';
import { observe, observeNoReply, planRequest } from '../../dist/model/route/index.js';
import { CONCURRENCY } from './job.js';

const MARK = { type: 'ephemeral' };
/** The planner counts three characters as a token, so its estimates here are a third too high. */
const write = (tokens) => 'word'.repeat(tokens);

function addTo(sums, more) {
  for (const name in more) sums[name] = (sums[name] ?? 0) + more[name];
}

/** Keeps of a run's state what the planner reads, and shares the sums as a batch does. */
export function routeOurs(job) {
  const deadline = job.deadlineS * 1000;
  const spec = {
    name: 'agent',
    model: 'claude-sonnet-5-6',
    prices: findPrices('claude-sonnet-5-6'),
    system: [{ type: 'text', text: write(job.shared), cache_control: MARK }],
    tools: job.hasTools ? [{ name: 'look' }] : [],
    params: { cache_control: MARK },
    maxTokens: 32_000,
  };
  const seen = {};
  const learn = (run, sums) => [run.state.seen, run.unreported].forEach((each) => addTo(each, sums));
  return {
    wakeAt: trialsEndAt(0, deadline),
    admit: (progress, now) => admit({ ...progress, rows: job.rows, launchedAt: 0, deadline, now }),
    giveSlot(run, { unfinished, waiting, batched }, at) {
      run.state ??= { ...emptyState(), spec, inbox: [write(run.row.prompt)] };
      run.unreported ??= {};
      const counts = { rows: job.rows, unfinished, waiting, batched, concurrency: CONCURRENCY };
      run.outlook = { deadline, seen: { ...seen }, ...counts, at, trial: run.trial };
    },
    report(run) {
      addTo(seen, run.unreported);
      run.unreported = {};
    },
    plan: ({ state, outlook }, now) => planRequest(state, { purpose: 'step', outlook, canBatch: true, now }),
    observe(run, made, { output, results, askMs, isRefused }) {
      const { state } = run;
      if (!made.usage) {
        learn(run, observeNoReply(state, made));
        state.poolFailures++;
        return;
      }
      const { request, seen: sums } = observe(state, isRefused ? { ...made, stop: 'answer' } : made);
      learn(run, sums);
      Object.assign(state, { step: state.step + 1, stop: made.stop, lastRequest: request, poolFailures: 0, inbox: [] });
      Object.assign(state.context, { tokens: run.input + output + (results * 4) / 3, compactable: true });
      if (isRefused) Object.assign(state, { lastRequest: undefined, stop: 'unverified' });
      if (askMs) state.askedIds = { call: state.step };
    },
  };
}

/**
 * Batches the steps that `isBatched` picks, until the time `liveFrom`. A request without a reply then goes live.
 * With `knowsEnd`, no run writes to the cache at its last step.
 */
export function routeFixed(job, { live, batched, isBatched = () => false, liveFrom = Infinity, knowsEnd }) {
  return {
    admit: ({ started }) => ({ count: job.rows - started }),
    plan({ index, row }, now) {
      const isLast = index === row.steps.length - 1;
      const batching = now < liveFrom && isBatched(index, isLast) ? { until: liveFrom } : undefined;
      const marks = batching ? batched : live;
      if (!knowsEnd || !isLast || !marks.all) return { marks, batching };
      return { marks: { shared: '5m', ...(index > 0 && { earlier: '5m' }) }, batching };
    },
  };
}

const [MINUTES, HOUR] = ['5m', '1h'].map((lifetime) => ({ shared: lifetime, all: lifetime }));

export const FIXED = {
  live: { live: MINUTES },
  batched: { live: MINUTES, batched: HOUR, isBatched: () => true, liveFrom: 24 * 3_600_000 },
  uncached: { live: {} },
};

/** The routes among which hindsight chooses. Each may go live at any of `GO_LIVE_AT`. */
export function* listRoutes(job) {
  const longest = job.steps[1];
  const lives = [MINUTES, ...(job.askS ? [HOUR] : [])];
  const firsts = [1, 2, 4, 8].filter((count) => count < longest).map((count) => (index) => index < count);
  const picks = [() => true, ...firsts, ...(longest > 1 ? [(_, isLast) => isLast] : [])];
  for (const live of [...lives, { shared: '5m' }, HOUR]) yield { live, knowsEnd: true };
  if (job.delayS === Infinity) return;
  for (const live of lives) {
    for (const batched of [{}, { shared: '5m' }, { shared: '1h' }, ...(longest > 1 ? [MINUTES, HOUR] : [])]) {
      for (const isBatched of picks) yield { live, batched, isBatched, knowsEnd: true };
    }
  }
}

/** As shares of the time until the deadline. The latest that ends in time counts. */
export const GO_LIVE_AT = [1, 0.95, 0.85, 0.7, 0.5, 0.3];
