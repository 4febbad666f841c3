import type { RunError } from '../common/errors.js';
import { dollars } from './prices.js';
import type { Budget } from './spec.js';
import { getSpec, type OpenCall, type RunState } from './state.js';

export const ownBudget = (state: RunState): Partial<Budget> => ({ ...state.spec?.budget, ...state.budget });

/** Those of the wanted limits that are above the run's own. */
export function findRaise(state: RunState, wanted: Partial<Budget> = {}): Partial<Budget> | undefined {
  const own = ownBudget(state);
  const higher = Object.entries(wanted).filter(([name, limit]) => limit > (own[name as keyof Budget] ?? Infinity));
  return higher.length > 0 ? Object.fromEntries(higher) : undefined;
}

/** What is left under the lowest of these limits. */
export function budgetLeft(state: RunState, ...limits: (Partial<Budget> | undefined)[]): Budget {
  return {
    usd: Math.min(...limits.map((limit) => limit?.usd ?? Number.MAX_SAFE_INTEGER)) - state.spend.usd,
    steps: Math.min(...limits.map((limit) => limit?.steps ?? Number.MAX_SAFE_INTEGER)) - state.budgetSteps,
  };
}

export function overBudget(state: RunState, limit: Partial<Budget> = {}): RunError | undefined {
  const left = budgetLeft(state, limit);
  if (left.usd > 0 && left.steps > 0) return undefined;
  const message =
    left.usd <= 0
      ? `The run has spent ${dollars(state.spend.usd)} of its budget of ${dollars(limit.usd ?? 0)}. Raise it with --max-usd.`
      : `The run has taken ${state.budgetSteps} steps, and its budget is ${limit.steps}. Raise it with --max-steps.`;
  return { type: 'BudgetExceeded', message };
}

/** An equal part of what is left, for each of these calls that is a sub-agent's. */
export function shareBudget(state: RunState, calls: OpenCall[], allowance?: Partial<Budget>): Budget {
  const { traits } = getSpec(state);
  const children = Math.max(1, calls.filter(({ name }) => traits[name]?.delegates).length);
  const left = budgetLeft(state, ownBudget(state), allowance);
  return { usd: left.usd / children, steps: Math.ceil(left.steps / children) };
}
