/** What a run may get, under the tightest of the limits above it. */
import { type BudgetOwner, describeOverBudget } from '../log/budget.js';
import type { Budget } from '../log/spec.js';
import type { Totals } from './family.js';

/** Less than this is what rounding has left. */
export const LEAST_USD = 1e-9;

export interface Limit extends Totals {
  owner: BudgetOwner;
  limit: Partial<Budget>;
  /** How many runs may hold a part of it at a time. None, if it is the asker's own. */
  sharers: number;
}

export interface Room {
  /** What nobody has spent, and what nobody holds either. */
  leftUsd: number;
  freeUsd: number;
  /** How much one grant takes. Nothing while all is held. */
  part?: Budget;
  /** Why it gets no more, if a limit is spent. */
  refusal?: string;
}

export function toRoom(limits: Limit[]): Room {
  const least = (measure: (limit: Limit) => number) => Math.min(...limits.map(measure));
  const free = ({ limit, held }: Limit, key: keyof Budget) => (limit[key] ?? Infinity) - held[key];
  // Half stays back, for those who ask later.
  const part = (key: keyof Budget) => least((each) => free(each, key) / Math.max(1, 2 * each.sharers));
  const freeUsd = least((each) => free(each, 'usd'));
  const steps = Math.ceil(part('steps'));
  const usd = Math.max(part('usd'), Math.min(freeUsd, 1e-6));
  return {
    leftUsd: least(({ limit, spent }) => (limit.usd ?? Infinity) - spent.usd),
    freeUsd,
    part: freeUsd > LEAST_USD && steps > 0 ? { usd, steps } : undefined,
    refusal: limits
      .map(({ owner, spent, limit }) => describeOverBudget(owner, { ...spent, usd: spent.usd + LEAST_USD }, limit))
      .find(Boolean),
  };
}
