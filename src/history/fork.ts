import { UsageError } from '../common/errors.js';
import { readPrompt, type ResultContent } from '../log/content.js';
import { fold } from '../log/fold.js';
import type { RunInput } from '../log/input.js';
import type { Logged } from '../log/log.js';
import { readCalls } from './calls.js';
import { joinLogs, toEntries, upToStep } from './lineage.js';
import type { RunReader } from './reader.js';

const DRY_RUN_IS_OVER =
  'The steps so far were a dry run. The calls that were held in it, also in sub-agents, never happened, whatever was said of them since. From here on, calls are real.';

export interface ForkPlan {
  id: string;
  step: number;
  /** A run with fewer steps is forked at its last. */
  orLast?: boolean;
  dry?: boolean;
  live?: boolean;
  /** Makes the fork's message, given the part of the log that it keeps. */
  prompt?: (kept: Logged[], step: number) => ResultContent | undefined;
}

/** The input that starts a fork of the run, and the part of the log that it keeps. */
export async function planFork(reader: RunReader, plan: ForkPlan): Promise<{ input: RunInput; kept: Logged[] }> {
  const snapshot = await reader.snapshot();
  const { step: steps, labels, key } = await reader.state(snapshot);
  const step = plan.orLast ? Math.min(plan.step, steps) : plan.step;
  if (!Number.isInteger(step) || step < 0 || step > steps) {
    throw new UsageError(
      `The run ${reader.id} has ${steps} steps, so it cannot be forked at ${step}. Name a step from 0 to ${steps}.`,
    );
  }
  const [origin] = await reader.lineage(snapshot.current, step);
  if (!origin?.isSelfContained || (origin.inheritedStep ?? 0) > step) {
    throw new UsageError(
      `The history of step ${step} is gone, deleted by the namespace's retention. Fork at a later step.`,
    );
  }
  const kept = upToStep(joinLogs([origin]), step);
  const prompt = plan.prompt?.(kept, step);
  const endsDryRun = !plan.dry && wasDry(kept);
  const calls = endsDryRun ? await readCalls(reader, upToStep(await reader.log(snapshot.current), step)) : [];
  const input: RunInput = {
    from: { id: origin.id, execution: origin.runId, step },
    prompt: calls.some(({ result }) => result?.held) ? readPrompt([DRY_RUN_IS_OVER, prompt ?? []].flat()) : prompt,
    labels,
    guarded: plan.dry ? 'dry' : !plan.live,
    ...(plan.dry && { replay: { origin: reader.id, key, fork: plan.id } }),
  };
  return { input, kept };
}

/** Whether the log's last step was taken in a dry run. */
function wasDry(log: Logged[]): boolean {
  const end = log.findLastIndex(({ entry }) => entry.type === 'reply' || entry.type === 'carried');
  return fold(toEntries(log.slice(0, end + 1))).guarded === 'dry';
}
