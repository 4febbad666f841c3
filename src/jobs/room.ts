/** What a run may get, under the tightest of the limits above it. */
import { type BudgetOwner, describeOverBudget } from '../log/budget.js';
import type { Budget } from '../log/spec.js';
import type { Totals } from './totals.js';

/** Less than this is what rounding has left. */
export const LEAST_USD = 1e-8;
/** Parts shrink as a budget runs out. Without a smallest one, it never would. */
const LEAST_PART_USD = 1e-6;

export interface Limit extends Totals {
  owner: BudgetOwner;
  limit: Partial<Budget>;
  /** How many runs may hold a part of it at a time. None, if it is the asker's own. */
  sharers: number;
}

export interface Room {
  /** What nobody has spent. */
  leftUsd: number;
  /** What nobody has spent or holds. */
  freeUsd: number;
  /** What nobody has spent of the widest limit, which is the job's. */
  jobLeftUsd: number;
  /** How much one grant takes. Nothing while all is held. */
  part?: Budget;
  /** Why it gets no more, if a limit is spent. */
  refusal?: string;
}

const left = ({ limit, spent }: Limit) => (limit.usd ?? Infinity) - spent.usd;

const free = ({ limit, held }: Limit, key: keyof Budget) => (limit[key] ?? Infinity) - held[key];

/** Half stays back, for those who ask later. */
const share = (limit: Limit, key: keyof Budget) => free(limit, key) / Math.max(1, 2 * limit.sharers);

const refuse = ({ owner, spent, limit }: Limit) =>
  describeOverBudget(owner, { ...spent, usd: spent.usd + LEAST_USD }, limit);

/** `limits` go from the widest to the asker's own. */
export function toRoom(limits: Limit[]): Room {
  const least = (measure: (limit: Limit) => number) => Math.min(...limits.map(measure));
  const freeUsd = least((limit) => free(limit, 'usd'));
  const shareUsd = least((limit) => share(limit, 'usd'));
  const part = {
    usd: Math.max(shareUsd, Math.min(freeUsd, LEAST_PART_USD)),
    steps: Math.ceil(least((limit) => share(limit, 'steps'))),
  };
  const refusal = limits.map(refuse).find(Boolean);
  // The two thresholds overlap. In a gap between them, an asker would get neither a part nor a refusal.
  const hasPart = !refusal && freeUsd > LEAST_USD / 2 && part.steps > 0;
  return {
    leftUsd: least(left),
    freeUsd,
    jobLeftUsd: limits[0] ? left(limits[0]) : Infinity,
    part: hasPart ? part : undefined,
    refusal,
  };
}
