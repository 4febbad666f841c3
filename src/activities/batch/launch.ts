/** Starts a batch's runs. */
import pLimit from 'p-limit';
import { findItem, mergeContext, readWholePrompt } from '../../history/batch/items.js';
import { millis } from '../../history/execution.js';
import { describe, executionId, getConverter, isOpen } from '../../history/live.js';
import { readMemo } from '../../history/payloads/decode.js';
import { startRun, whileOpen } from '../../history/start.js';
import type { LaunchTask } from '../../jobs/activities.js';
import type { Notice, Report } from '../../jobs/protocol.js';
import { describeRun } from '../../jobs/report.js';
import { fold } from '../../log/fold.js';
import { FORMAT } from '../../log/format.js';
import type { Prepared, RunInput } from '../../log/input.js';
import type { RunMemo } from '../../log/protocol.js';
import type { ActivityAttempt } from '../attempt.js';
import { planForkedRun } from './forked-run.js';

/** Makes a new run's first entries here, where they cost no activity of their own. */
export type Prepare = (input: RunInput) => Promise<Prepared[]>;

export async function launchRuns(task: LaunchTask, prepare: Prepare, attempt: ActivityAttempt): Promise<Report[]> {
  const { client, context, signal } = attempt;
  const { batch, agent, steps, needsPrice, labels, fork, model, dry } = task;
  const manner = { model, ...(dry && { guarded: 'dry' as const }) };
  const { taskQueue, scheduledTimestampMs } = context.info;

  /** Once the launch is cancelled, the batch goes on to cancel its runs, and would miss one that starts later. */
  async function start(id: string, input: RunInput): Promise<boolean> {
    signal.throwIfAborted();
    const isNew = await startRun(client, taskQueue, id, input);
    if (isNew && attempt.isCancelled) await whileOpen(client.workflow.getHandle(id).cancel());
    return isNew;
  }

  async function begin(run: string, input: RunInput, seq: number): Promise<Report[] | undefined> {
    const prepared = await prepare(input);
    if (!prepared.some(({ type }) => type === 'queued'))
      return (await start(run, { ...input, prepared })) ? [] : undefined;
    // The run would ask for that reply first of all, so this asks in its place.
    if (!(await start(run, { ...input, prepared, grant: { seq: seq + 1, hasSlot: false } }))) return undefined;
    const state = fold([{ type: 'begun', execution: '', input }, ...prepared]);
    return [{ ...describeRun(run, state), seq: seq + 1, status: 'asking', wants: 'reply' }];
  }

  /** A run that exists is never started from its prompt again, and goes on only after a resume. */
  async function goOn(run: string, input: RunInput, isRequeued: boolean | undefined): Promise<void> {
    const earlier = await describe(client, run);
    if (earlier && isOpen(earlier)) {
      await whileOpen(client.workflow.getHandle(run).signal('notice', { run, isRollCall: true } satisfies Notice));
      return;
    }
    // One that an earlier attempt at this task started may have ended since, and must stay so.
    if (!earlier || !isRequeued || millis(earlier.workflowExecutionInfo?.startTime) >= scheduledTimestampMs) return;
    // A row may have labels of its own, and its item is not read again.
    const memo = await readMemo<RunMemo>(getConverter(client), earlier.workflowExecutionInfo ?? {}, 'longhaul');
    await start(run, { ...input, labels: memo?.labels ?? labels, from: { id: run, execution: executionId(earlier) } });
  }

  const reports = await pLimit(16).map(task.runs, async ({ item: given, seq, allowance, trial, isRequeued }) => {
    const { id } = given;
    const grant = { seq, allowance, hasSlot: true };
    const outlook = { ...task.outlook, trial };
    const input = { format: FORMAT, batch, needsPrice, labels, outlook, grant, ...(steps && { budget: { steps } }) };
    const item = 'prompt' in given ? given : given.page && (await findItem(client, given.page, id));
    // The server keeps the input of a start that it refuses, so a second attempt looks first.
    if (item && !item.hasRun && !(context.info.attempt > 1 && (await describe(client, id)))) {
      const beginning = fork
        ? await planForkedRun(client, batch, fork, item)
        : { ...manner, prompt: await readWholePrompt(client, item), context: mergeContext(task.context, item.context) };
      const own = item.labels && { labels: { ...labels, ...item.labels } };
      const asked = await begin(id, { agent, ...beginning, ...input, ...own }, seq);
      if (asked) return asked;
    }
    await goOn(id, input, isRequeued);
    return [];
  });
  return reports.flat();
}
