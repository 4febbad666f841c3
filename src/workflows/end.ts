/** `onEnd` runs in a workflow of its own, so the run can close while the hook is slow or is tried again. */
import { CancellationScope, startChild, uuid4, workflowInfo } from '@temporalio/workflow';
import type { BatchInput, BatchMemo } from '../jobs/batch.js';
import { listInterrupted } from '../log/calls.js';
import { END_WORKFLOW, type EndTask, type RunEnd } from '../log/end.js';
import { OWNER_MEMO } from '../log/protocol.js';
import { toUsage } from '../log/report.js';
import type { Run } from './run.js';
import { schedule } from './schedule.js';

export function callEndHook(task: EndTask): Promise<void> {
  return schedule('announceEnd', task, 'Call onEnd');
}

/** Temporal drops a child whose parent closes before it has started, so this waits for the start. */
export async function startEndHook(task: EndTask): Promise<void> {
  if (task.end.error?.type === 'UnknownAgent') return;
  const { workflowId, runId: execution, taskTimeoutMs } = workflowInfo();
  await CancellationScope.nonCancellable(() =>
    startChild<typeof callEndHook>(END_WORKFLOW, {
      workflowId: `${workflowId}/end-${uuid4().slice(0, 8)}`,
      args: [{ ...task, execution }],
      staticSummary: 'onEnd',
      memo: { [OWNER_MEMO]: task.end.runId },
      workflowTaskTimeout: taskTimeoutMs,
      parentClosePolicy: 'ABANDON',
    }),
  ).catch(() => 'a hook does not change how a run ends');
}

/** A run that ends before it has described its agent cannot tell whether there is a hook, so it tries. */
export function callsEndHook({ input, state }: Run): boolean {
  const isPart = input.parent ?? input.batch ?? state.batch;
  const isDry = (input.guarded ?? state.guarded) === 'dry';
  return !isPart && !isDry && (!state.spec || !!state.spec.hasOnEnd);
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
