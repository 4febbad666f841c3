import type { Client } from '@temporalio/client';
import { BATCH_WORKFLOW } from '../jobs/batch.js';
import { getConverter, isTransient } from '../history/live.js';
import { type ExecutionInfo, readMemo } from '../history/payloads/decode.js';
import type { RunMemo } from '../log/protocol.js';

/** A run with its sub-agents, or a batch without its runs. */
export interface Target {
  id: string;
  latest: ExecutionInfo;
  /** Its earlier executions, all of its sub-agents', and those of the workflows that serve it. */
  others: ExecutionInfo[];
  batch?: string;
  title?: string;
  /** Why it cannot be deleted now, and what to do. */
  obstacle?: string;
}

export const workflowId = ({ execution }: ExecutionInfo): string => execution?.workflowId ?? '';
export const isBatch = ({ type }: ExecutionInfo): boolean => type?.name === BATCH_WORKFLOW;

export const readRunMemo = (client: Client, info: ExecutionInfo) =>
  readMemo<RunMemo>(getConverter(client), info, 'longhaul').catch(() => undefined);

/** The target that each id belongs to. */
export const indexParts = (targets: Iterable<Target>): Map<string, Target> =>
  new Map(
    [...targets].flatMap((target) => [target.latest, ...target.others].map((info) => [workflowId(info), target])),
  );

export function ignoreUnreadable(error: unknown): undefined {
  if (isTransient(error)) throw error;
}
