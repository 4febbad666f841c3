/** How likely a request is to find something in the prompt cache. */
import type { Lifetime } from '../../log/route.js';
import type { RunState } from '../../log/state.js';
import { mean, type Seen, type Sums } from './seen.js';

export const LIFETIMES = ['5m', '1h'] as const;
export const LIFETIME_MS = { '5m': 300_000, '1h': 3_600_000 };
/** The API caches no shorter prefix. */
export const MIN_CACHED_TOKENS = 512;

const USUAL_WAIT_MS = 30 * 60_000;
/** Anthropic quotes 30 to 98% for message batches. The high end is finer, because a long prompt's route turns there. */
const HIT_RATES = [0.05, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.88, 0.93, 0.96, 0.985];
/** An estimate from the clock counts for this many requests. */
const ESTIMATE_WEIGHT = 4;
/** Pauses come in streaks: a person who is slow once, or a slow tool, is likely to be so next time. */
const CHANCE_OF_STREAK = 0.8;

/** How often a batched request may find an entry that is there, and how well each rate fits what was seen. */
export function weighHitRates(seen: Seen): { rate: number; chance: number }[] {
  const [hits, misses] = [seen('hit'), seen('due') - seen('hit')];
  const fit = (rate: number) => hits * Math.log(rate) + misses * Math.log(1 - rate);
  const best = Math.max(...HIT_RATES.map(fit));
  const total = HIT_RATES.reduce((sum, rate) => sum + Math.exp(fit(rate) - best), 0);
  return HIT_RATES.map((rate) => ({ rate, chance: Math.exp(fit(rate) - best) / total }));
}

export const expectWait = (seen: Seen): number =>
  1000 * (mean(seen, 'batchedS', 'batched') ?? Math.max(USUAL_WAIT_MS / 1000, mean(seen, 'lostS', 'lost') ?? 0));

/** The chance that a wait which takes `meanMs` on average is over within `limitMs`. */
export function endsWithin(limitMs: number, meanMs: number): number {
  const times = meanMs / (limitMs || 1);
  return 1 / (1 + times * times * times);
}

/** How many batched requests followed a write of one lifetime, and how many of them read it. */
export type Reads = Record<'due' | 'hit', number>;

/** The chance that a batched request reads what the step before wrote. */
export const blendHits = ({ hit, due }: Reads, estimate: number): number =>
  (hit + ESTIMATE_WEIGHT * estimate) / (due + ESTIMATE_WEIGHT);

export const countAsked = ({ askedIds }: RunState): number => Object.values(askedIds).reduce((sum, n) => sum + n, 0);

/** How long the run's calls, or a person, have taken since its last request. */
export function measurePause(state: RunState, now: number): number | undefined {
  const last = state.lastRequest;
  if (!last || state.poolFailures > 0) return undefined;
  if (!last.isBatched) return now - last.at;
  // After a message batch the runs queue for slots, which says nothing about the gaps of live runs.
  return countAsked(state) > (last.asked ?? 0) ? now - last.at - last.ms : undefined;
}

/** Runs that wait now are the first sign of pauses. Each counts for little, since its wait may end soon. */
export const countOpenGaps = (waiting: number): Sums => ({ gap5m: waiting / 4, late5m: waiting / 4 });

/** The chance that an entry outlasts the gap between two steps. The latest gap, `pause`, is not yet among the sums. */
export function outlastsGap(seen: Seen, lifetime: Lifetime, pause: number | undefined): number {
  const isLate = pause !== undefined && pause > LIFETIME_MS[lifetime];
  const gaps = seen(`gap${lifetime}`) + Number(pause !== undefined && (isLate || pause > LIFETIME_MS['5m']));
  // One gap of over an hour may be a night or an outage, so it takes several to give up on the cache.
  const late = (seen(`late${lifetime}`) + Number(isLate)) / (gaps + (lifetime === '5m' ? 0.25 : 1));
  return 1 - (isLate && lifetime === '5m' && pause < LIFETIME_MS['1h'] ? Math.max(late, CHANCE_OF_STREAK) : late);
}

/** The cache entry that the run's last request left for its next. A summary starts a context that has none. */
export function findEntry({ lastRequest: last, context }: RunState) {
  const lifetime = last?.marks.all ?? last?.marks.earlier;
  if (!last || !lifetime || last.cached === 0 || !context.compactable) return undefined;
  return { lifetime, tokens: last.cached, at: last.at, ms: last.isBatched ? last.ms : 0 };
}
