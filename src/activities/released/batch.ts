/** The activities that start a batch's runs, and the batch itself again. */
import pLimit from 'p-limit';
import type { ActivityAttempt } from '../attempt.js';
import { millis } from '../../history/execution.js';
import { describe, executionId, isOpen } from '../../history/live.js';
import { describeSettled } from './settled.js';
import { startRun, whileOpen } from '../../history/start.js';
import type { RunInput } from '../../log/input.js';
import { planForkedRun } from '../batch/forked-run.js';
import { readBatch, startBatch } from '../../history/batch/stored.js';
import { findItem, mergeContext, readItems, readWholePrompt } from '../../history/batch/items.js';
import { readNextInput } from '../../history/batch/past.js';
import { listLaunches, type Task } from './protocol.js';

export async function launchMember(task: Task<'launchMember'>, attempt: ActivityAttempt): Promise<void> {
  const { client, context, signal } = attempt;
  const { batch, agent, steps, needsPrice, labels, fork } = task;
  const { taskQueue, scheduledTimestampMs } = context.info;

  /** Once the launch is cancelled, the batch goes on to cancel its runs, and would miss one that starts later. */
  async function start(id: string, input: RunInput): Promise<boolean> {
    signal.throwIfAborted();
    const isNew = await startRun(client, taskQueue, id, input);
    if (isNew && attempt.isCancelled) await whileOpen(client.workflow.getHandle(id).cancel());
    return isNew;
  }

  await pLimit(16).map(listLaunches(task), async ({ item: given, usd, trial, isRequeued }) => {
    const { id } = given;
    const outlook = task.outlook && { ...task.outlook, trial };
    const input = {
      batch,
      needsPrice,
      labels,
      outlook,
      allowance: { usd },
      ...(steps && { budget: { steps } }),
    };
    const item = 'prompt' in given ? given : given.page && (await findItem(client, given.page, id));
    // A row whose run was deleted or has expired must not have its side effects again.
    const hasRun = isRequeued ?? item?.hasRun ?? (context.info.attempt > 1 && !!(await describe(client, id)));
    if (item && !hasRun) {
      const beginning = fork
        ? { agent, ...(await planForkedRun(client, batch, fork, item)) }
        : {
            agent,
            prompt: await readWholePrompt(client, item),
            context: mergeContext(task.context, item.context),
          };
      if (await start(id, { ...beginning, ...input })) return;
    }
    const earlier = await describeSettled(client, id);
    // A run that an earlier attempt at this task started may have ended since, and must stay so.
    if (!earlier || isOpen(earlier) || millis(earlier.workflowExecutionInfo?.startTime) >= scheduledTimestampMs) return;
    await start(id, { from: { id, execution: executionId(earlier) }, ...input });
  });
}

export async function cancelMembers(ids: string[], { client }: ActivityAttempt): Promise<string[]> {
  const closed = await pLimit(8).map(ids, async (id) =>
    (await whileOpen(client.workflow.getHandle(id).cancel())) ? [] : [id],
  );
  return closed.flat();
}

export async function reopenBatch(
  { batch, id }: Task<'reopenBatch'>,
  { client, context }: ActivityAttempt,
): Promise<boolean> {
  const found = await readBatch(client, batch);
  if (!found) return false;
  for await (const items of readItems(client, found.input)) {
    if (!items.some((item) => item.id === id)) continue;
    const again = { ...(await readNextInput(client, found)), lendsOnly: { stopped: found.memo.stopped } };
    await startBatch(client, context.info.taskQueue, batch, again, found.memo);
    return true;
  }
  return false;
}
