import { askForTurn } from '../batch/lender.js';
import { budgetLeft, overBudget, ownBudget } from '../log/budget.js';
import type { Budget } from '../log/spec.js';
import { getSpec, type OpenCall } from '../log/state.js';
import { Stop } from './failure.js';
import type { Run } from './run.js';
import { reportSpend } from './status.js';

/** The one check of limits, made just before spending. */
export async function enforceBudget(run: Run): Promise<void> {
  const overOwn = overBudget(run.state, ownBudget(run.state));
  if (overOwn) throw new Stop(overOwn);
  await reportSpend(run);
  while (run.input.batch && (!run.allowance || overBudget(run.state, run.allowance))) {
    const refusal = await askForTurn(run);
    if (refusal)
      throw new Stop({
        type: 'BudgetExceeded',
        message: `The batch ${run.input.batch} gives this run no more. ${refusal}`,
      });
  }
  const overShare = overBudget(run.state, run.allowance);
  if (overShare) throw new Stop({ ...overShare, shareSpent: true });
}

/** An equal part of what is left, for each of these calls that is a sub-agent's. */
export function shareBudget(run: Run, calls: OpenCall[]): Budget {
  const { traits } = getSpec(run.state);
  const children = Math.max(1, calls.filter(({ name }) => traits[name]?.delegates).length);
  const left = budgetLeft(run.state, ownBudget(run.state), run.allowance);
  return { usd: left.usd / children, steps: Math.ceil(left.steps / children) };
}
