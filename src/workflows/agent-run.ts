import type { RunInput } from '../log/input.js';
import type { RunResult } from '../log/protocol.js';
import { turnIsOver } from '../log/state.js';
import { enforceBudget } from './budget.js';
import { answerToolCalls } from './calls.js';
import { stopIfStuck, verifyAnswer } from './done.js';
import { continueAsNewIfLong, finish, nextMessageArrives, openRun, reportFailure } from './lifecycle.js';
import { askModel, compactIfNeeded, setAsideIfRejected, takePooledReply } from './model.js';
import { takeProgramStep } from './program.js';
import { Run } from './run.js';

/** A conversation with an agent. The loop begins with open calls, so any point in the log is a place to start. */
export async function runAgent(input: RunInput): Promise<RunResult> {
  const run = new Run(input ?? {});
  try {
    await openRun(run);
    for (;;) {
      await answerToolCalls(run);
      await continueAsNewIfLong(run);
      while (run.state.unverified) await verifyAnswer(run);
      if (turnIsOver(run.state)) {
        if (await nextMessageArrives(run)) continue;
        return finish(run);
      }
      if (await takeProgramStep(run)) continue;
      if (await takePooledReply(run)) continue;
      stopIfStuck(run);
      await setAsideIfRejected(run);
      await compactIfNeeded(run);
      await enforceBudget(run);
      await askModel(run);
    }
  } catch (error) {
    throw await reportFailure(run, error);
  }
}
