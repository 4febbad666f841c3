import { CancellationScope, CancelledFailure } from '@temporalio/workflow';
import { needsCompaction } from '../log/context.js';
import { enforceBudget } from './budget.js';
import { Stop } from './failure.js';
import type { Run } from './run.js';
import { isFormat2 } from './upgrade.js';

export const askModel = (run: Run): Promise<void> => request(run, 'askModel', 'model');

export async function compactIfNeeded(run: Run): Promise<void> {
  while (needsCompaction(run.state)) {
    await enforceBudget(run);
    await request(run, 'summarise', 'summary of the context');
  }
}

async function request(run: Run, activity: 'askModel' | 'summarise', what: string): Promise<void> {
  const step = run.state.step + 1;
  const task = { step, cursor: run.takeCursor(), agent: run.state.agent, inBatch: run.lender.slot && (true as const) };
  await run.perform(activity, task, `Step ${step}: ${what}`);
  // A cancelled request still reports its cost, which must not turn the cancel into an exceeded budget.
  if (CancellationScope.current().consideredCancelled && isFormat2()) throw new CancelledFailure('Cancelled');
  if (run.state.failure) throw new Stop(run.state.failure);
}
