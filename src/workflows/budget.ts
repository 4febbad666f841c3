import { overBudget, ownBudget } from '../log/budget.js';
import { Stop } from './failure.js';
import type { Run } from './run.js';
import { reportSpend } from './status.js';

/** A run holds no slot while a message batch has its request, and needs one again for any work on the reply. */
export const mayLackSlot = ({ lender, state }: Run): boolean =>
  Boolean(lender.outlook?.deadline || state.lastRequest?.isBatched);

/** A report after each tenth more keeps a long sub-agent from adding many events to its parent's history. */
export const hasUnreportedSpend = ({ state, reportedUsd }: Run): boolean => state.spend.usd > reportedUsd * 1.1;

/** The one check of limits, made just before spending. */
export async function enforceBudget(run: Run): Promise<void> {
  const { state, lender } = run;
  const overOwn = overBudget(state, ownBudget(state));
  if (overOwn) throw new Stop(overOwn);
  if (hasUnreportedSpend(run)) await reportSpend(run);
  while (lender.slot === 'released' || overBudget(state, lender.allowance)) {
    const refusal = await lender.borrow();
    if (refusal) throw new Stop(refusal);
  }
}
