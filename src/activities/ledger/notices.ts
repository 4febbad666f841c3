/** Opens a ledger, and carries its words to its runs. */
import pLimit from 'p-limit';
import { reopenBatch } from '../../history/batch/reopen.js';
import { describe, getConverter } from '../../history/live.js';
import { readMemo } from '../../history/payloads/decode.js';
import { startWorkflow, whileOpen } from '../../history/start.js';
import type { Task } from '../../jobs/activities.js';
import type { LedgerInput, LedgerMemo } from '../../jobs/message-batch.js';
import { LEDGER_WORKFLOW, type Report } from '../../jobs/protocol.js';
import { OWNER_MEMO } from '../../log/protocol.js';
import type { ActivityAttempt } from '../attempt.js';
import { readEnd } from './watch.js';

export async function openLedger(
  { job, ledger }: Task<'openLedger'>,
  { client, context }: ActivityAttempt,
): Promise<boolean> {
  const { taskQueue } = context.info;
  if (ledger === job) return reopenBatch(client, taskQueue, job);
  const earlier = (await describe(client, ledger))?.workflowExecutionInfo;
  const memo = earlier && (await readMemo<LedgerMemo>(getConverter(client), earlier, 'longhaulLedger'));
  await startWorkflow(client, LEDGER_WORKFLOW, {
    workflowId: ledger,
    taskQueue,
    args: [{ job, tracked: memo?.tracked } satisfies LedgerInput],
    memo: { [OWNER_MEMO]: job, ...(memo && { longhaulLedger: memo }) },
    staticSummary: "Shares the run's budget, and gathers its requests for message batches",
  });
  return true;
}

export async function sendNotices(
  { notices, outlook }: Task<'sendNotices'>,
  { client }: ActivityAttempt,
): Promise<Report[]> {
  const ends = await pLimit(16).map(notices, async ({ trial, ...notice }) => {
    const whole =
      'allowance' in notice || 'pickup' in notice ? { ...notice, outlook: outlook && { ...outlook, trial } } : notice;
    if (await whileOpen(client.workflow.getHandle(notice.run).signal('notice', whole))) return [];
    return (await readEnd(client, { run: notice.run, seq: 'seq' in notice ? notice.seq : 0 })) ?? [];
  });
  return ends.flat();
}

export async function cancelRuns({ runs }: Task<'cancelRuns'>, { client }: ActivityAttempt): Promise<void> {
  await pLimit(8).map(runs, (run) => whileOpen(client.workflow.getHandle(run).cancel()));
}
