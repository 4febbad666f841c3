import type { VerifyTask } from '../log/protocol.js';
import { getSpec } from '../log/state.js';
import { findStuck } from '../log/stuck.js';
import { Stop } from './failure.js';
import type { Run } from './run.js';

export async function verifyAnswer(run: Run): Promise<void> {
  const { state, member } = run;
  await member.needSlot();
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
