import { is } from '../common/options.js';
import { isLabelName } from '../log/labels.js';

export interface DailyBudget<Context = unknown> {
  /** A function of the context is called when a run starts or is resumed. It may give 0, which refuses the run. */
  usd: number | { of(context: Context): number | Promise<number> }['of'];
  /** A label, such as `tenant`, each of whose values has a budget of its own. Runs without it share one. */
  per?: string;
  /** Where the day begins at midnight, such as `Europe/Berlin`. Default `UTC`. */
  timeZone?: string;
}

function isTimeZone(timeZone: unknown): boolean {
  try {
    return typeof timeZone === 'string' && !!new Intl.DateTimeFormat('en', { timeZone });
  } catch {
    return false;
  }
}

export const TIME_ZONE = { ...is.kind<string>("a time zone, such as 'Europe/Berlin'", isTimeZone), quotes: true };

export const DAILY_BUDGET = is.options<DailyBudget>({
  usd: is.required(is.either(is.positive, is.function)),
  per: is.kind("the name of a label, such as 'tenant'", (name) => typeof name === 'string' && isLabelName(name)),
  timeZone: TIME_ZONE,
});
