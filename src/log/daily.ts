/** A daily budget in words. */
import type { RunError } from '../common/errors.js';
import { dollars } from './prices.js';
import type { DailyLimit } from './spec.js';

export const describeSharers = ({ per, value }: Pick<DailyLimit, 'per' | 'value'>): string =>
  per === undefined ? '' : value === undefined ? ` for runs without the label ${per}` : ` for ${per}=${value}`;

export const toDailyError = ({ agent, usd, timeZone, per, value }: DailyLimit): RunError => ({
  type: 'BudgetExceeded',
  message:
    `The agent ${agent} has spent its daily budget of ${dollars(usd)}${describeSharers({ per, value })}. ` +
    `Go on after midnight (${timeZone}), or raise its dailyBudget first.`,
  daily: { per, value },
});
