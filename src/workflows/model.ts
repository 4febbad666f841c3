import { budgetOf, leftOf, needsCompaction } from '../core/queries.js';
import { enforceBudget } from './budget.js';
import { Stop } from './failure.js';
import type { Run } from './run.js';

export const askModel = (run: Run): Promise<void> => request(run, 'askModel', 'model');

export async function compactIfNeeded(run: Run): Promise<void> {
  while (needsCompaction(run.state)) {
    await enforceBudget(run);
    await request(run, 'summarise', 'summary of the context');
  }
}

async function request(run: Run, activity: 'askModel' | 'summarise', what: string): Promise<void> {
  const step = run.state.step + 1;
  const usdLeft = Math.ceil(leftOf(run.state, budgetOf(run.state), run.allowance).usd * 1e4) / 1e4;
  await run.perform(activity, { step, cursor: run.takeCursor(), usdLeft }, `Step ${step}: ${what}`);
  if (run.state.failure) throw new Stop(run.state.failure);
}
