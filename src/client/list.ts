import type { WorkflowExecutionInfo } from '@temporalio/client';
import { BATCH_WORKFLOW, type BatchMemo } from '../core/batch.js';
import { UsageError } from '../core/errors.js';
import { AGENT_ATTRIBUTE, RUN_WORKFLOW, type RunMemo, WAITING_ATTRIBUTE } from '../core/protocol.js';
import type { RunStatus } from '../core/report.js';
import { describe, runIdOf } from '../history/live.js';
import { isSearchable, quoted } from '../history/search.js';
import type { Link } from './link.js';

export interface ListOptions {
  agent?: string;
  status?: RunStatus;
  /** Only the runs of this batch. */
  batch?: string;
  /** Default 20. */
  limit?: number;
}

export interface RunSummary extends Partial<RunMemo> {
  id: string;
  kind: 'run' | 'batch';
  status: RunStatus;
  /** Of its latest execution, in ISO 8601. */
  startedAt: string;
  endedAt?: string;
  /** Of a batch's runs. */
  counts?: BatchMemo['counts'];
}

const TEMPORAL_STATUSES: Record<RunStatus, string[]> = {
  running: ['Running'],
  waiting: ['Running'],
  completed: ['Completed'],
  failed: ['Failed'],
  cancelled: ['Canceled', 'Terminated', 'TimedOut'],
};

/** Open runs first, then the most recently ended. Sub-agents are left out: their parents name them. */
export async function listRuns(link: Link, { limit = 20, ...filter }: ListOptions): Promise<RunSummary[]> {
  if (!(limit >= 1)) throw new UsageError(`The limit must be at least 1, not ${limit}.`);
  const query = await queryOf(link, filter);
  const seen = new Set<string>();
  const found: RunSummary[] = [];
  for await (const info of link.temporal.workflow.list({ query, pageSize: Math.min(limit * 2, 500) })) {
    if (seen.has(info.workflowId)) continue;
    seen.add(info.workflowId);
    const summary = summaryOf(info);
    if (summary.parent || !matches(summary, filter) || (await wasContinued(link, info, filter))) continue;
    if (found.push(summary) >= limit) break;
  }
  return found;
}

async function queryOf({ temporal }: Link, { agent, status, batch }: ListOptions): Promise<string> {
  const statuses = status ? TEMPORAL_STATUSES[status] : [...new Set(Object.values(TEMPORAL_STATUSES).flat())];
  if (!statuses)
    throw new UsageError(`There is no status ${status}. Use one of: ${Object.keys(TEMPORAL_STATUSES).join(', ')}.`);
  const indexed = [
    ...(agent ? [`${AGENT_ATTRIBUTE} = ${quoted(agent)}`] : []),
    ...(status === 'waiting' ? [`${WAITING_ATTRIBUTE} = true`] : []),
  ];
  return [
    `WorkflowType IN ('${RUN_WORKFLOW}', '${BATCH_WORKFLOW}')`,
    `ExecutionStatus IN (${statuses.map(quoted).join(', ')})`,
    ...(batch ? [`WorkflowId STARTS_WITH ${quoted(`${batch}/`)}`] : []),
    ...(indexed.length > 0 && (await isSearchable(temporal)) ? indexed : []),
  ].join(' AND ');
}

const matches = (summary: RunSummary, { agent, status }: ListOptions) =>
  (!agent || summary.agent === agent) && (!status || summary.status === status);

/** A filter on status can find an execution that failed, although the run was resumed. */
async function wasContinued(
  { temporal }: Link,
  info: WorkflowExecutionInfo,
  { status }: ListOptions,
): Promise<boolean> {
  const latest = status && info.closeTime ? await describe(temporal, info.workflowId) : undefined;
  return latest !== undefined && runIdOf(latest) !== info.runId;
}

export function statusOfInfo({ status }: Pick<WorkflowExecutionInfo, 'status'>): Exclude<RunStatus, 'waiting'> {
  if (status.name === 'RUNNING' || status.name === 'CONTINUED_AS_NEW') return 'running';
  return status.name === 'COMPLETED' ? 'completed' : status.name === 'FAILED' ? 'failed' : 'cancelled';
}

function summaryOf(info: WorkflowExecutionInfo): RunSummary {
  const { longhaul: run, longhaulBatch: batch } = (info.memo ?? {}) as {
    longhaul?: RunMemo;
    longhaulBatch?: BatchMemo;
  };
  const status = statusOfInfo(info);
  const waiting = status === 'running' ? run?.waiting : undefined;
  return {
    id: info.workflowId,
    kind: info.type === BATCH_WORKFLOW ? 'batch' : 'run',
    status: waiting ? 'waiting' : status,
    ...run,
    waiting,
    ...(batch && { agent: batch.agent, usd: batch.usd, counts: batch.counts }),
    startedAt: info.startTime.toISOString(),
    endedAt: info.closeTime?.toISOString(),
  };
}
