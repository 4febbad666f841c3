import { setCurrentDetails } from '@temporalio/workflow';
import { describeOverBudget, isWithin, ownBudget, totalsOf } from '../log/budget.js';
import { Stop } from './failure.js';
import type { Run } from './run.js';
import { reportSpend } from './status.js';

/** A report after each tenth more keeps a long sub-agent from adding many events to its parent's history. */
export const hasUnreportedSpend = ({ state, reported }: Run): boolean => state.spend.usd > reported.usd * 1.1;

export function enforceOwnBudget({ state, input }: Run): void {
  const owner = input.parent ? 'subagent' : input.batch && state.budget.usd === undefined ? 'row' : 'run';
  const message = describeOverBudget(owner, totalsOf(state), ownBudget(state), state.agent);
  if (message) throw new Stop({ type: 'BudgetExceeded', message });
}

/** The one check of limits, made just before spending. */
export async function enforceBudget(run: Run): Promise<void> {
  const { state, member } = run;
  enforceOwnBudget(run);
  if (hasUnreportedSpend(run)) await reportSpend(run);
  while (member.borrows && !isWithin(state, member.allowance)) {
    setCurrentDetails("Waiting for a part of its job's budget");
    const answer = await member.ask('money');
    if ('refusal' in answer) throw new Stop({ type: 'BudgetExceeded', message: answer.refusal });
  }
}
