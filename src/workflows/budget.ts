import { budgetOf, leftOf, overBudget, specOf } from '../core/queries.js';
import type { Budget } from '../core/spec.js';
import type { OpenCall } from '../core/state.js';
import { Stop } from './failure.js';
import { reportSpend } from './oversight.js';
import type { Run } from './run.js';
import { askForTurn } from './turns.js';

/** The one check of limits, made just before spending. */
export async function enforceBudget(run: Run): Promise<void> {
  const overOwn = overBudget(run.state, budgetOf(run.state));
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
export function shareOf(run: Run, calls: OpenCall[]): Budget {
  const { traits } = specOf(run.state);
  const children = Math.max(1, calls.filter(({ name }) => traits[name]?.delegates).length);
  const left = leftOf(run.state, budgetOf(run.state), run.allowance);
  return { usd: left.usd / children, steps: Math.ceil(left.steps / children) };
}
