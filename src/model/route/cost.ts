/** The expected cost of a run's remaining steps, in tokens of plain input, and the cheapest way through them. */
import { BATCH_TIMES } from '../../log/prices.js';
import type { Lifetime, CacheMarks } from '../../log/route.js';
import type { Forecast, Step } from './forecast.js';
import { blendHits, endsWithin, LIFETIME_MS } from './hits.js';

const UNLIKELY = 0.25;

/** How one step goes. `all` is the lifetime of the mark after its last message. */
export interface Choice {
  isBatched: boolean;
  all?: Lifetime;
}

export interface Route {
  cost: number;
  choices: Choice[];
}

/** Works back from the last step, since a step's cost depends only on its own choice and the one before. */
export function findCheapest(forecast: Forecast, first?: Choice): Route {
  const live = forecast.lifetimes.map((all): Choice => ({ isBatched: false, all }));
  const any = [...live, ...live.map(({ all }): Choice => ({ isBatched: true, all }))];
  const listChoices = (index: number) =>
    first && index === 0 ? [first] : index * forecast.batch.ms < forecast.spareMs ? any : live;
  const goOn = (index: number, before: Choice | undefined, rests: Route[]): Route => {
    const choices = listChoices(index);
    const costs = choices.map((choice, n) => priceStep(forecast, index, choice, before) + (rests[n]?.cost ?? 0));
    const cost = Math.min(...costs);
    const best = costs.indexOf(cost);
    return { cost, choices: [...choices.slice(best, best + 1), ...(rests[best]?.choices ?? [])] };
  };
  let rests: Route[] = [];
  for (let index = forecast.steps.length - 1; index > 0; index--) {
    const later = rests;
    rests = listChoices(index - 1).map((before) => goOn(index, before, later));
  }
  return goOn(0, undefined, rests);
}

export const priceRoute = (forecast: Forecast, choices: Choice[]): number =>
  choices.reduce((sum, choice, index) => sum + priceStep(forecast, index, choice, choices[index - 1]), 0);

/** All the marks of the next request. */
export function chooseMarks(forecast: Forecast, { isBatched, all }: Choice): CacheMarks {
  const cache = expectCache(forecast, 0, undefined, isBatched ? 'batched' : 'live');
  // Other runs of the agent may read the shared prefix, though this job knows nothing of them.
  const isShared = isBatched ? paysToMark(forecast, cache.sharedHit) : paysToMark(forecast, forecast.outlastsGap['1h']);
  if (all) return { shared: all, all };
  if (paysToMark(forecast, cache.hit)) return { shared: '5m', earlier: '5m' };
  return isShared || (!isBatched && forecast.shared.isThere > 0) ? { shared: '5m' } : {};
}

/** Whether a mark that is only there to read is worth the write that a miss brings. */
const paysToMark = ({ prices }: Forecast, hit: number) => hit * prices.read + (1 - hit) * prices['5m'] < 1;

function priceStep(forecast: Forecast, index: number, { isBatched, all }: Choice, before?: Choice): number {
  const step = forecast.steps[index] as Step;
  const price = (way: Way) =>
    priceInput(forecast, step.input, all, expectCache(forecast, index, before, way)) +
    step.output * forecast.prices.output;
  if (!isBatched) return step.reach * price('live');
  const replyRate = Math.min(forecast.batch.replyRate, chanceInTime(forecast, index));
  const ifLate = replyRate < 1 ? price('late') : 0;
  return step.reach * (replyRate * BATCH_TIMES * price('batched') + (1 - replyRate) * ifLate);
}

/** A later step has less time left, and a message batch gets at most half of that. */
function chanceInTime({ batch, leftMs }: Forecast, index: number): number {
  return index === 0 ? 1 : endsWithin(Math.max(0, leftMs - index * batch.ms) / 2, batch.ms);
}

/** A request is `late` if it goes live after a message batch that gave no reply. */
type Way = 'live' | 'batched' | 'late';

/** How many message batches' time passes first. On average, the API takes a request up halfway through the wait. */
const WAITS = { live: 0, batched: 0.5, late: 2 };

interface Cache {
  /** The tokens that the step before wrote, and the chance of reading them. */
  tokens: number;
  hit: number;
  /** The chance of reading at least the shared prefix. */
  sharedHit: number;
}

function expectCache(forecast: Forecast, index: number, before: Choice | undefined, way: Way): Cache {
  const { entry, batch, shared, steps, reads } = forecast;
  const hitRate = way === 'batched' ? batch.hitRate : 1;
  // A request that only reads the entry leaves it for one more. A run that is likely to go on must not count on that.
  const isKept = !before || (index === 1 && !before.all && (steps[1]?.reach ?? 0) < UNLIKELY);
  const lifetime = isKept ? entry?.lifetime : before.all;
  if (!lifetime) return { tokens: 0, hit: 0, sharedHit: hitRate * shared.isThere };

  const waitMs =
    (before?.isBatched ? batch.ms / 2 + batch.queueMs : 0) + Math.min(WAITS[way] * batch.ms, forecast.leftMs / 2);
  const isThere = (isKept ? (entry?.isThere ?? 0) : 1) * (before ? forecast.outlastsGap[lifetime] : 1);
  const estimate = hitRate * isThere * endsWithin(LIFETIME_MS[lifetime], waitMs);
  const hit = way === 'batched' && isThere > 0 ? blendHits(reads[lifetime], estimate) : estimate;
  const tokens = (isKept ? entry?.tokens : steps[index - 1]?.input) ?? 0;
  return { tokens, hit, sharedHit: Math.max(hit, hitRate * shared.isThere) };
}

function priceInput({ prices, shared }: Forecast, input: number, all: Lifetime | undefined, cache: Cache): number {
  const earlier = Math.max(0, Math.min(input, cache.tokens) - shared.tokens);
  const write = prices[all ?? '5m'];
  // Without the last mark, each earlier one is set only if it pays.
  const price = (hit: number) => Math.min(all ? Infinity : 1, hit * prices.read + (1 - hit) * write);
  const fresh = input - shared.tokens - earlier;
  return shared.tokens * price(cache.sharedHit) + earlier * price(cache.hit) + fresh * (all ? write : 1);
}
