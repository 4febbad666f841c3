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
const TIMES_REPAID = 3;

/** Whether the plan would hold, however long the runs turn out to be. */
export const winsClearly = (forecast: Forecast, { cost, choices }: Route): boolean =>
  !!choices[0]?.isBatched && cost <= CLEAR_WIN * findCheapest({ ...forecast, rounds: 0 }).cost;

/** Weighs what the job could save if it knew the hit rate of message batches against the price of finding out. */
export function weighProbe(forecast: Forecast, usual: Route, { unfinished }: Outlook) {
  const cases = weighHitRates(forecast.seen).map(({ rate, chance }) => {
    const supposed = { ...forecast, batch: { ...forecast.batch, hitRate: rate } };
    const best = findCheapest(supposed);
    return { best, saving: chance * (priceRoute(supposed, usual.choices) - best.cost) };
  });
  const saving = cases.reduce((sum, each) => sum + each.saving, 0);
  const repays = (price: number) => saving * (unfinished - 1) > TIMES_REPAID * price;
  // The route that suits the highest rate tests the cache most. It is planned anew at each step.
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
