import { CancellationScope, CancelledFailure, setCurrentDetails } from '@temporalio/workflow';
import { iso } from '../common/text.js';
import type { Pickup } from '../log/pool.js';
import { needsCompaction } from '../log/context.js';
import { findSuperseded } from '../log/set-aside.js';
import { enforceBudget, withinDailyBudgets } from './budget.js';
import { Stop } from './failure.js';
import type { Run } from './run.js';

const SEND_ANOTHER = 'A new message to the run sets aside what the model could not take.';

export const askModel = (run: Run): Promise<void> => request(run, 'askModel', 'model');

/** Ends a step whose request went to a message batch. False if there is none. */
export async function takePooledReply(run: Run): Promise<boolean> {
  const { pooled, step } = run.state;
  if (!pooled) return false;
  setCurrentDetails(`Waiting for a message batch, until ${iso(pooled.until)}`);
  // A request that 0.2.0 queued has no quote, and nobody follows it any more.
  const answer = pooled.quote && (await run.member.ask('reply', `Step ${step + 1}: waits for a message batch`));
  if (answer && 'refusal' in answer) throw new Stop({ type: 'BudgetExceeded', message: answer.refusal });
  await request(run, 'readReply', 'reply from a message batch', answer?.pickup);
  return true;
}

export async function setAsideIfRejected(run: Run): Promise<void> {
  const rejection = findSuperseded(run.state);
  if (rejection) await run.perform('setAside', { rejection }, 'Set aside what the model could not take');
}

export async function compactIfNeeded(run: Run): Promise<void> {
  while (needsCompaction(run.state)) {
    await enforceBudget(run);
    await request(run, 'summarise', 'summary of the context');
  }
}

async function request(
  run: Run,
  activity: 'askModel' | 'summarise' | 'readReply',
  what: string,
  pickup?: Pickup,
): Promise<void> {
  const step = run.state.step + 1;
  const { batch, parent } = run.input;
  const task = { step, agent: run.state.agent, batch: batch ?? parent?.batch, outlook: run.member.outlook, pickup };
  const perform = () => run.perform(activity, { ...task, cursor: run.takeCursor() }, `Step ${step}: ${what}`);
  // A message batch's own workflow counts its replies towards the day.
  await (activity === 'readReply' ? perform() : withinDailyBudgets(run, perform));
  // A cancelled request still reports its cost, which must not turn the cancel into an exceeded budget.
  if (CancellationScope.current().consideredCancelled) throw new CancelledFailure('Cancelled');
  const { failure, rejection } = run.state;
  if (failure) throw new Stop(rejection ? { ...failure, message: `${failure.message}\n${SEND_ANOTHER}` } : failure);
}
