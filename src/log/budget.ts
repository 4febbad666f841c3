import { dollars } from './prices.js';
import type { Budget } from './spec.js';
import type { RunState } from './state.js';

/** Whose limit it is. A row's own comes from its agent, or from the batch's `steps`. */
export type BudgetOwner = 'run' | 'row' | 'subagent' | 'batch';

export const ownBudget = (state: RunState): Partial<Budget> => ({ ...state.spec?.budget, ...state.budget });

export const totalsOf = ({ spend, budgetSteps }: RunState): Budget => ({ usd: spend.usd, steps: budgetSteps });

export const isWithin = ({ spend, budgetSteps }: RunState, limit: Partial<Budget> | undefined): boolean =>
  !!limit && spend.usd < (limit.usd ?? Infinity) && budgetSteps < (limit.steps ?? Infinity);

/** Those of the wanted limits that are above the run's own. */
export function findRaise(state: RunState, wanted: Partial<Budget> = {}): Partial<Budget> | undefined {
  const own = ownBudget(state);
  const higher = Object.entries(wanted).filter(([name, limit]) => limit > (own[name as keyof Budget] ?? Infinity));
  return higher.length > 0 ? Object.fromEntries(higher) : undefined;
}

/** Says how to go on, if the limit is reached. */
export function describeOverBudget(
  owner: BudgetOwner,
  spent: Budget,
  limit: Partial<Budget>,
  agent?: string,
): string | undefined {
  const who = {
    run: 'The run',
    row: 'The run',
    batch: 'The batch',
    subagent: agent ? `The sub-agent ${agent}` : 'A sub-agent',
  }[owner];
  const inDefinition = "That is the agent's budget, so raise it in its definition.";
  if (spent.usd >= (limit.usd ?? Infinity)) {
    const advice = owner === 'run' || owner === 'batch' ? 'Raise it with --max-usd.' : inDefinition;
    return `${who} has spent ${dollars(spent.usd)} of its budget of ${dollars(limit.usd ?? 0)}. ${advice}`;
  }
  if (spent.steps < (limit.steps ?? Infinity)) return undefined;
  const advice = owner === 'subagent' ? inDefinition : 'Raise it with --max-steps.';
  return `${who} has taken ${spent.steps} steps, and its budget is ${limit.steps}. ${advice}`;
}
