import type { VerifyTask } from '../log/protocol.js';
import { getSpec } from '../log/state.js';
import { findStuck } from '../log/stuck.js';
import { enforceBudget, mayLackSlot } from './budget.js';
import { Stop } from './failure.js';
import type { Run } from './run.js';

export async function verifyAnswer(run: Run): Promise<void> {
  const { state, lender } = run;
  // A resumed run has no slot either, and a check needs one as a tool does.
  if (lender.slot === 'released' || mayLackSlot(run)) await enforceBudget(run);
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
