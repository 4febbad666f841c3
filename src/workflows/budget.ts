import { setCurrentDetails } from '@temporalio/workflow';
import { describeOverBudget, isWithin, ownBudget, totalsOf } from '../log/budget.js';
import { estimateRequestTokens } from '../log/context.js';
import { toDailyError } from '../log/daily.js';
import { priceUsage } from '../log/prices.js';
import { getSpec } from '../log/state.js';
import { Claims } from './claims.js';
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

/** Makes a live request, while each of the run's daily budgets holds the most that it may cost. */
export async function withinDailyBudgets({ id, input, state }: Run, request: () => Promise<void>): Promise<void> {
  const spec = getSpec(state);
  if (!spec.days) return request();
  const mostUsd = priceUsage({ input_tokens: estimateRequestTokens(state), output_tokens: spec.maxTokens }, spec).usd;
  // A model that costs nothing spends no budget.
  if (mostUsd === 0) return request();
  const [claims, before] = [new Claims(), state.spend.usd];
  const top = input.parent?.top ?? id;
  try {
    setCurrentDetails('Waiting for a part of the daily budget');
    // All runs ask in the same order, from the top agent down, so no two can wait for each other.
    for (const day of spec.days) if (!(await claims.ask(day, mostUsd, { top }))) throw new Stop(toDailyError(day));
    await request();
  } finally {
    await claims.settle(() => state.spend.usd - before);
  }
}
