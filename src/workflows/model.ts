import { CancellationScope, CancelledFailure } from '@temporalio/workflow';
import { needsCompaction } from '../log/context.js';
import { findSuperseded } from '../log/set-aside.js';
import { enforceBudget } from './budget.js';
import { Stop } from './failure.js';
import { awaitReply } from './pool/await-reply.js';
import type { Run } from './run.js';

const SEND_ANOTHER = 'A new message to the run sets aside what the model could not take.';

export const askModel = (run: Run): Promise<void> => request(run, 'askModel', 'model');

/** Ends a step whose request went to a message batch. False if there is none. */
export async function takePooledReply(run: Run): Promise<boolean> {
  if (!run.state.pooled) return false;
  await awaitReply(run, run.state.pooled);
  await request(run, 'readReply', 'reply from a message batch');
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

async function request(run: Run, activity: 'askModel' | 'summarise' | 'readReply', what: string): Promise<void> {
  const step = run.state.step + 1;
  const { slot, outlook } = run.lender;
  const task = { step, cursor: run.takeCursor(), agent: run.state.agent, inBatch: slot && (true as const), outlook };
  await run.perform(activity, task, `Step ${step}: ${what}`);
  // A cancelled request still reports its cost, which must not turn the cancel into an exceeded budget.
  if (CancellationScope.current().consideredCancelled) throw new CancelledFailure('Cancelled');
  const { failure, rejection } = run.state;
  if (failure) throw new Stop(rejection ? { ...failure, message: `${failure.message}\n${SEND_ANOTHER}` } : failure);
}
