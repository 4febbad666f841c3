/** What the hooks are told when a run or a batch ends. */
import { workflowInfo } from '@temporalio/workflow';
import type { RunError } from '../common/errors.js';
import type { BatchInput, BatchMemo } from '../jobs/batch.js';
import { describeFailure } from '../log/alert.js';
import { listInterrupted } from '../log/calls.js';
import type { EndTask, RunEnd } from '../log/end.js';
import { toUsage } from '../log/report.js';
import { startHook } from './hook.js';
import type { Run } from './run.js';

/** No worker could call the hook of an agent that none has. */
export async function startEndHook(task: EndTask): Promise<void> {
  if (task.end.error?.type !== 'UnknownAgent') await startHook(task);
}

/** A batch speaks for its rows, and a top run for its sub-agents. A dry run tells nobody. */
export function callsHooks({ input, state }: Run): boolean {
  const isPart = input.parent ?? input.batch ?? state.batch;
  return !isPart && (input.guarded ?? state.guarded) !== 'dry';
}

/** A run that ends before it has described its agent cannot tell whether there is a hook, so it tries. */
const mayHave = (run: Run, hook: 'hasOnEnd' | 'hasOnAlert') =>
  callsHooks(run) && (!run.state.spec || !!run.state.spec[hook]);

export const callsEndHook = (run: Run): boolean => mayHave(run, 'hasOnEnd');

export async function alertRunFailure(run: Run, error: RunError): Promise<void> {
  if (!mayHave(run, 'hasOnAlert') || error.type === 'UnknownAgent') return;
  const { id: runId, input, state } = run;
  const message = describeFailure(`The run ${runId} has failed`, error, runId);
  await startHook({ agent: state.agent ?? input.agent, alert: { runId, type: 'failed', message }, isEnding: true });
}

export function announceRunEnd({ id, input, state }: Run, ending: Pick<RunEnd, 'status' | 'error'>): Promise<void> {
  const { spec, answer, agent = input.agent, givenContext = input.context } = state;
  const context = spec ? spec.context : givenContext;
  const end: RunEnd = {
    runId: id,
    kind: 'run',
    ...ending,
    ...answer,
    usd: toUsage(state).usd,
    context,
    interrupted: listInterrupted(state, true)?.length,
  };
  return startEndHook({ agent, end, isParsed: !!spec });
}

export async function announceBatchEnd(
  { agent, context, lendsOnly, fork, dry }: BatchInput,
  { stopped: error, usd, counts, interrupted }: BatchMemo,
  status: RunEnd['status'] = error ? 'failed' : 'completed',
): Promise<void> {
  const end: RunEnd = {
    runId: workflowInfo().workflowId,
    kind: 'batch',
    status,
    error,
    usd,
    counts,
    context,
    interrupted,
  };
  if (!lendsOnly && !dry && !fork?.dry) await startEndHook({ agent, end });
}
