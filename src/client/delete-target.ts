import type { Client } from '@temporalio/client';
import { BATCH_WORKFLOW } from '../jobs/batch.js';
import { SUBAGENT_SUFFIX } from '../common/ids.js';
import { getConverter, isTransient } from '../history/live.js';
import { type ExecutionInfo, readMemo } from '../history/payloads/decode.js';
import type { RunMemo } from '../log/protocol.js';

/** A run with its sub-agents, or a batch without its runs. */
export interface Target {
  id: string;
  latest: ExecutionInfo;
  /** Its earlier executions, all of its sub-agents', and those that call `onEnd`. */
  others: ExecutionInfo[];
  batch?: string;
  title?: string;
  /** Why it cannot be deleted now, and what to do. */
  obstacle?: string;
}

export const workflowId = ({ execution }: ExecutionInfo): string => execution?.workflowId ?? '';
export const isBatch = ({ type }: ExecutionInfo): boolean => type?.name === BATCH_WORKFLOW;
/** A row's key may look like a sub-agent's suffix, so the ids in `tops` are left as they are. */
export const toTopRun = (id: string, tops?: { has(id: string): boolean }): string =>
  tops?.has(id) || !SUBAGENT_SUFFIX.test(id) ? id : toTopRun(id.replace(SUBAGENT_SUFFIX, ''), tops);

export const readRunMemo = (client: Client, info: ExecutionInfo) =>
  readMemo<RunMemo>(getConverter(client), info, 'longhaul').catch(() => undefined);

export function ignoreUnreadable(error: unknown): undefined {
  if (isTransient(error)) throw error;
}
