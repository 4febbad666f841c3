/** `onEnd` and `onAlert` run in a workflow of their own, so a run goes on or closes while the hook is slow or is tried again. */
import { CancellationScope, startChild, uuid4, workflowInfo } from '@temporalio/workflow';
import type { AlertTask } from '../log/alert.js';
import { END_WORKFLOW, type EndTask } from '../log/end.js';
import { OWNER_MEMO } from '../log/protocol.js';
import { schedule } from './schedule.js';

export function callHook(task: EndTask | AlertTask): Promise<void> {
  return 'alert' in task
    ? schedule('announceAlert', task, 'Call onAlert')
    : schedule('announceEnd', task, 'Call onEnd');
}

/**
 * Temporal drops a child whose parent closes before it has started, so this waits for the start. Its id begins with
 * `under`, which is where a deletion looks for it.
 */
export async function startHook(task: EndTask | AlertTask, under = workflowInfo().workflowId): Promise<void> {
  const { runId: execution, taskTimeoutMs } = workflowInfo();
  const { runId } = 'alert' in task ? task.alert : task.end;
  await CancellationScope.nonCancellable(() =>
    startChild<typeof callHook>(END_WORKFLOW, {
      workflowId: `${under}/end-${uuid4().slice(0, 8)}`,
      args: [{ ...task, execution }],
      staticSummary: 'alert' in task ? 'onAlert' : 'onEnd',
      memo: { [OWNER_MEMO]: runId },
      workflowTaskTimeout: taskTimeoutMs,
      parentClosePolicy: 'ABANDON',
    }),
  ).catch(() => 'a hook does not change how a run ends');
}
