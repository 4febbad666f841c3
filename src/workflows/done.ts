import type { VerifyTask } from '../log/protocol.js';
import { getSpec } from '../log/state.js';
import { findStuck } from '../log/stuck.js';
import { enforceBudget } from './budget.js';
import { Stop } from './failure.js';
import type { Run } from './run.js';

export async function verifyAnswer(run: Run): Promise<void> {
  const { state, lender } = run;
  // After a message batch or a resume the run has no slot, and a check needs one as a tool does.
  if (lender.slot === 'released' || lender.outlook?.deadline || state.lastRequest?.isBatched) await enforceBudget(run);
  const { name: agent, context, verify } = getSpec(state);
  if (!state.unverified || !verify) return;
  const task: VerifyTask = {
    step: state.step,
    answer: state.unverified,
    timeoutMs: verify.timeoutMs,
    agent,
    context,
    files: state.files,
  };
  await run.perform('verifyAnswer', task, `Step ${state.step}: verify the answer`);
  if (state.failure) throw new Stop(state.failure);
}

export function stopIfStuck({ state }: Run): void {
  const stuck = findStuck(state);
  if (stuck) throw new Stop(stuck);
}
