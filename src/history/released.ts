/**
 * What belongs to what is stored in memos. Formats 1 and 2 stored only part of that, and a memo may be encrypted with a
 * key that is not at hand. For those cases alone, this file reads kinship from the form of an id. Nothing else may.
 */
import type { Client } from '@temporalio/client';
import { SUBAGENT_SUFFIX } from '../common/ids.js';
import { MESSAGE_BATCH_WORKFLOW } from '../jobs/message-batch.js';
import { LEDGER_WORKFLOW } from '../jobs/protocol.js';
import { END_WORKFLOW } from '../log/end.js';
import { isOldFormat } from '../log/format.js';
import type { RunMemo } from '../log/protocol.js';
import { getConverter } from './live.js';
import { type ExecutionInfo, readMemo } from './payloads/decode.js';
import { listExecutions, quoted } from './search.js';

export const POOL_WORKFLOW = 'agentPool';
export const POOL_SUFFIX = /\/request-pool\+\w*$/;

export const poolOf = (job: string): string => `${job}/request-pool+`;

const HELPER_SUFFIXES: Record<string, RegExp> = {
  [END_WORKFLOW]: /\/end-[0-9a-f]{8}$/,
  [POOL_WORKFLOW]: POOL_SUFFIX,
  [MESSAGE_BATCH_WORKFLOW]: /\/(request-pool|ledger)\+\w*$/,
  [LEDGER_WORKFLOW]: /\/ledger\+$/,
};

/** The run or batch that a workflow of another type serves. */
export function guessOwner({ type, execution }: ExecutionInfo): string | undefined {
  const suffix = HELPER_SUFFIXES[type?.name ?? ''];
  return suffix && execution?.workflowId?.replace(suffix, '');
}

/** The runs above a sub-agent, nearest first. If a row's key looks like a sub-agent's suffix, its batch is among them. */
export function guessAncestors(id: string): string[] {
  const parent = id.replace(SUBAGENT_SUFFIX, '');
  return parent === id ? [] : [parent, ...guessAncestors(parent)];
}

export const guessTopRun = (id: string): string => guessAncestors(id).at(-1) ?? id;

/** The memo of a run that 0.1.0 started may not name its batch. */
export const findBatch = (id: string, memo: Pick<RunMemo, 'batch' | 'format'> = {}): string | undefined =>
  memo.batch ?? (isOldFormat(memo) ? /^(.*)\/[0-9a-f]{12}$/s.exec(id)?.[1] : undefined);

/** For a run that cannot be read. A key may have a slash in it. */
export const mayBeRowOf = (id: string, batch: string): boolean => id.startsWith(`${batch}/`);

/** The workflows with which a job of 0.2.0 follows its message batches. */
export async function* listMessageBatches(client: Client, job: string): AsyncGenerator<ExecutionInfo> {
  const query = `WorkflowType = '${MESSAGE_BATCH_WORKFLOW}' AND WorkflowId STARTS_WITH ${quoted(poolOf(job))}`;
  for await (const info of listExecutions(client, query)) {
    if (info.execution?.workflowId?.replace(POOL_SUFFIX, '') === job) yield info;
  }
}

/** A reply that was made for a run that had stopped is billed, and is in no run's log. */
export async function sumUnclaimed(client: Client, job: string): Promise<number> {
  let usd = 0;
  for await (const info of listMessageBatches(client, job)) {
    usd +=
      (await readMemo<{ unclaimedUsd: number }>(getConverter(client), info, 'longhaulMessageBatch'))?.unclaimedUsd ?? 0;
  }
  return usd;
}
