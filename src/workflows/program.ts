import { Stop } from './failure.js';
import type { Run } from './run.js';

/** Takes a step with the run's program in place of a model. False if it has none. */
export async function takeProgramStep(run: Run): Promise<boolean> {
  const { state } = run;
  if (!state.program) return false;
  const step = state.step + 1;
  await run.perform('runProgram', { step, cursor: run.takeCursor() }, `Step ${step}: program`);
  if (state.failure) throw new Stop(state.failure);
  return true;
}
