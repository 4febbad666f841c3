/** What a trial row does for the rows behind it. */
import type { Outlook } from '../../log/route.js';
import { findCheapest, priceRoute, type Route } from './cost.js';
import type { Forecast } from './forecast.js';
import { weighHitRates } from './hits.js';

/** Batching clearly wins if it costs at most this share of the live bill. */
const CLEAR_WIN = 0.8;
/** The rows wait for an answer that may save this share of their bill. */
const WORTH_WAITING = 0.03;
/** One answer seldom settles the matter, so all that could be saved must repay its price several times. */
const TIMES_REPAID = 1.5;
/** Until a message batch has ended, it may as well be one of the quick ones, which a five-minute entry outlasts. */
const QUICK_MS = 120_000;

/** Whether the plan would hold, however long the runs turn out to be. */
export const winsClearly = (forecast: Forecast, { cost, choices }: Route): boolean =>
  !!choices[0]?.isBatched && cost <= CLEAR_WIN * findCheapest({ ...forecast, spareMs: 0 }).cost;

/** Weighs what the job could save if it knew the hit rate and the delay of message batches against the price of finding out. */
export function weighProbe(forecast: Forecast, usual: Route, { rows, unfinished }: Outlook) {
  const [first] = usual.choices;
  const { seen, batch } = forecast;
  const waits = seen('batched') + seen('lost') > 0 ? [batch.ms] : [batch.ms, QUICK_MS];
  const guesses = weighHitRates(seen).flatMap((guess) => waits.map((ms) => ({ ...guess, ms })));
  const cases = guesses.map(({ rate, chance, ms }) => {
    const supposed = { ...forecast, batch: { ...batch, ms, hitRate: rate } };
    // The rows that wait for the answer have that much less time for message batches of their own.
    const best = findCheapest({ ...supposed, spareMs: forecast.spareMs - ms });
    // Rows that batch their first step learn in time for their second. Rows that go live would end before any answer.
    const blind = first?.isBatched ? findCheapest(supposed, first).cost : priceRoute(supposed, usual.choices);
    return { best, saving: (chance / waits.length) * (blind - best.cost) };
  });
  const saving = cases.reduce((sum, each) => sum + each.saving, 0);
  // A wave of probes is about as large as all before it, and each of its rows pays the price.
  const repays = (price: number) => saving * (unfinished - 1) > TIMES_REPAID * price * Math.max(1, rows - unfinished);
  // The route that suits the best case tests the cache most. It is planned anew at each step.
  const bold = cases.at(-1)?.best ?? usual;
  const price =
    (priceRoute(forecast, bold.choices) - usual.cost) / forecast.steps.reduce((n, step) => n + step.reach, 0);
  const matters = saving > WORTH_WAITING * usual.cost;
  return {
    route: matters && repays(price) ? bold : usual,
    matters,
    // A probe that finds the shared prefix expired says nothing about the hit rate.
    keepsShared: matters && forecast.shared.tokens > 0 && repays(2 * forecast.shared.tokens),
  };
}
