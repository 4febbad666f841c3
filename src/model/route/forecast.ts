/** Gathers all that the cost of a run's remaining steps depends on. */
import type { Lifetime, Outlook } from '../../log/route.js';
import type { AgentSpec } from '../../log/spec.js';
import { getSpec, type RunState } from '../../log/state.js';
import * as hits from './hits.js';
import { hasSharedMark, isDefaultMark, listOwnMarks } from './marks.js';
import { mean, readSeen, type Seen } from './seen.js';
import { chanceOfNext, expectOutput, expectResults, hasAnswered, measureInput, measureShared } from './shape.js';

const MAX_STEPS_AHEAD = 12;
const NEGLIGIBLE = 0.01;
/** Only the ratios of prices matter, and these are the usual ones. */
const USUAL_PRICES = { input: 1, output: 5 };

export interface Step {
  /** The chance that the run gets this far. */
  reach: number;
  input: number;
  output: number;
}

export interface Forecast {
  seen: Seen;
  steps: [Step, ...Step[]];
  /** Per token, as multiples of the price of input. */
  prices: Record<'read' | 'output' | Lifetime, number>;
  /** The lifetimes that the last mark may have. */
  lifetimes: (Lifetime | undefined)[];
  /** The prefix that the job's runs share, and the chance that another run has put it in the cache. */
  shared: { tokens: number; isThere: number };
  /** What the last request wrote, and the chance that it is there now. */
  entry?: { lifetime: Lifetime; tokens: number; isThere: number };
  outlastsGap: Record<Lifetime, number>;
  /** The time until the deadline, and how much of it the run may spend in message batches. */
  leftMs: number;
  spareMs: number;
  /** How long a message batch and the gap after it take, how often it replies, and how often it finds an entry. */
  batch: { ms: number; queueMs: number; replyRate: number; hitRate: number };
  reads: Record<Lifetime, hits.Reads>;
}

export function forecast(state: RunState, outlook: Outlook | undefined, now: number): Forecast {
  const spec = getSpec(state);
  const seen = readSeen(outlook?.seen ?? state.seen, spec.name);
  const own = readSeen(state.seen, spec.name);
  // A run that keeps its slot gets no fresh outlook, and must still learn from its own pauses.
  const open = hits.countOpenGaps(outlook?.waiting ?? 0);
  const gaps: Seen = outlook?.seen ? (sum) => seen(sum) + own(sum) + (open[sum] ?? 0) : seen;
  const pause = hits.measurePause(state, now);
  const outlastsGap = { '5m': hits.outlastsGap(gaps, '5m', pause), '1h': hits.outlastsGap(gaps, '1h', pause) };
  const shared = mean(own, 'shared', 'n0') ?? mean(seen, 'shared', 'n0') ?? measureShared(state);
  const steps = listSteps(state, seen, measureInput(state, shared));
  const isMarked = shared >= hits.MIN_CACHED_TOKENS && (hasSharedMark(spec) || listOwnMarks(spec).length > 0);
  const { input, output, cacheRead = input / 10, cacheWrite = input * 1.25 } = choosePrices(spec);
  return {
    seen,
    steps,
    prices: { read: cacheRead / input, output: output / input, '5m': cacheWrite / input, '1h': 2 },
    lifetimes: listLifetimes(spec),
    shared: {
      tokens: isMarked ? Math.min(shared, steps[0].input) : 0,
      isThere: 1 - 1 / Math.max(1, outlook?.rows ?? 1),
    },
    entry: forecastEntry(state, outlastsGap, now),
    outlastsGap,
    reads: { '5m': { due: seen('due5m'), hit: seen('hit5m') }, '1h': { due: seen('due1h'), hit: seen('hit1h') } },
    spareMs: 0,
    leftMs: (outlook?.deadline ?? now) - now,
    batch: {
      ms: hits.expectWait(seen),
      queueMs: 1000 * (mean(seen, 'queueS', 'queue') ?? 0),
      replyRate: (seen('batched') + 0.5) / (seen('batched') + seen('lost') + 0.5),
      hitRate: hits.weighHitRates(seen).reduce((sum, { rate, chance }) => sum + rate * chance, 0),
    },
  };
}

const choosePrices = ({ prices }: AgentSpec): NonNullable<AgentSpec['prices']> =>
  prices?.input ? prices : USUAL_PRICES;

function listSteps(state: RunState, seen: Seen, input: number): Forecast['steps'] {
  const isChat = state.chat || hasAnswered(state);
  const canLoop = isChat || getSpec(state).tools.length > 0;
  const results = expectResults(seen);
  let last: Step = { reach: 1, input, output: expectOutput(seen, state.step) };
  const steps: Forecast['steps'] = [last];
  for (let step = state.step; steps.length < MAX_STEPS_AHEAD; step++) {
    const reach = last.reach * Math.max(chanceOfNext(seen, step, canLoop), isChat ? 0.6 : 0);
    if (reach < NEGLIGIBLE) break;
    last = { reach, input: last.input + last.output + results, output: expectOutput(seen, step + 1) };
    steps.push(last);
  }
  return steps;
}

/** The first wins a tie. A user's own setting leaves no choice, and their five-minute mark allows no hour after it. */
function listLifetimes(spec: AgentSpec): Forecast['lifetimes'] {
  const mark = spec.params.cache_control as { ttl?: Lifetime } | undefined;
  if (!isDefaultMark(mark)) return [mark && (mark.ttl ?? '5m')];
  // Bedrock takes no lifetime for the models from before 4.5.
  const isOldBedrock = /anthropic\.claude-(3|[a-z]+-4-(1-)?\d{8})/.test(spec.model);
  return isOldBedrock || listOwnMarks(spec).includes('5m') ? ['5m', undefined] : ['5m', undefined, '1h'];
}

function forecastEntry(state: RunState, outlastsGap: Forecast['outlastsGap'], now: number): Forecast['entry'] {
  const entry = hits.findEntry(state);
  if (!entry) return undefined;
  // A batched request wrote its entry at some time while it was out.
  const msLeft = entry.at + entry.ms + hits.LIFETIME_MS[entry.lifetime] - now;
  const byClock = Math.max(0, Math.min(1, msLeft / (entry.ms + 1)));
  // Misses that the clock does not explain show only in the sums.
  const isUnexplained = now - entry.at < hits.LIFETIME_MS['5m'] && readSeen(state.seen, getSpec(state).name)('late5m');
  return { ...entry, isThere: byClock * (isUnexplained ? outlastsGap[entry.lifetime] : 1) };
}
