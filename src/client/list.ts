import { BATCH_WORKFLOW, type BatchInput, type BatchMemo } from '../jobs/batch.js';
import { errorMessage, type RunError, UsageError } from '../common/errors.js';
import { count } from '../common/text.js';
import { parseIsoTime } from '../common/time.js';
import { millis } from '../history/execution.js';
import { isExperiment } from '../history/experiments.js';
import { readInput } from '../history/input.js';
import { describe, executionId, getConverter, readStatus } from '../history/live.js';
import { sumUntakenUsd } from '../history/message-batches.js';
import { type ExecutionInfo, readMemo } from '../history/payloads/decode.js';
import { RunReader } from '../history/reader.js';
import { findBatch, mayBeRowOf } from '../history/released.js';
import { findIndexes, listExecutions, quoted, toExactTime } from '../history/search.js';
import { listInterrupted } from '../log/calls.js';
import { hashLabels, hasLabels, type Labels } from '../log/labels.js';
import { AGENT_ATTRIBUTE, LABELS_ATTRIBUTE, RUN_WORKFLOW, type RunMemo, WAITING_ATTRIBUTE } from '../log/protocol.js';
import type { RunStatus } from '../log/report.js';
import { checkLabels, type Link } from './link.js';

export interface ListOptions {
  agent?: string;
  status?: RunStatus;
  kind?: RunSummary['kind'];
  /** Only the runs of this batch. */
  batch?: string;
  /** Only the runs that have all of these. */
  labels?: Labels;
  /** With `false`, forks are left out unless they are live. */
  experiments?: boolean;
  /** Goes on after the run that had this `cursor`, as for the next page. */
  cursor?: string;
  /** Default 20. */
  limit?: number;
}

export interface RunSummary extends Partial<Omit<RunMemo, 'cost' | 'end' | 'format' | 'interrupted'>> {
  id: string;
  kind: 'run' | 'batch';
  status: RunStatus;
  /** Of its latest execution, in ISO 8601. */
  startedAt: string;
  endedAt?: string;
  /** Its place in the list. */
  cursor: string;
  /** Of a batch's runs. */
  counts?: BatchMemo['counts'];
  /** A run's calls whose outcome is unknown, as in its report, or how many of a batch's runs have such a call. */
  interrupted?: string[] | number;
  /** Why no more is known of it, such as a missing encryption key. */
  unreadable?: string;
}

const WORKFLOW_TYPES = { run: RUN_WORKFLOW, batch: BATCH_WORKFLOW };
const TEMPORAL_STATUSES: Record<RunStatus, string[]> = {
  running: ['Running'],
  waiting: ['Running'],
  completed: ['Completed'],
  failed: ['Failed'],
  cancelled: ['Canceled', 'Terminated', 'TimedOut'],
};

/** Open runs first, then the most recently ended. Sub-agents are left out: their parents name them. */
export async function listRuns(link: Link, { limit = 20, ...filter }: ListOptions): Promise<RunSummary[]> {
  checkLabels(filter.labels);
  const query = await buildQuery(link, filter);
  const seen = new Set<string>();
  const found: RunSummary[] = [];
  for await (const info of listExecutions(link.temporal, query, Math.min(limit * 2, 500))) {
    const id = info.execution?.workflowId ?? '';
    if (seen.has(id)) continue;
    seen.add(id);
    const summary = await summarise(link, info);
    if (summary.parent || !matches(summary, filter) || (await wasContinued(link, info, filter))) continue;
    if (filter.experiments === false && (await isExperimentalBatch(link, summary))) continue;
    if (found.push(summary) >= limit) break;
  }
  return found;
}

async function buildQuery({ temporal }: Link, filter: ListOptions): Promise<string> {
  const { agent, status, kind, batch, labels, cursor } = filter;
  const types = kind ? [WORKFLOW_TYPES[kind]] : Object.values(WORKFLOW_TYPES);
  const statuses = status ? TEMPORAL_STATUSES[status] : [...new Set(Object.values(TEMPORAL_STATUSES).flat())];
  const indexed = [
    ...(agent ? [`${AGENT_ATTRIBUTE} = ${quoted(agent)}`] : []),
    ...(status === 'waiting' ? [`${WAITING_ATTRIBUTE} = true`] : []),
  ];
  const hashes = hashLabels(labels).map((hash) => `${LABELS_ATTRIBUTE} = '${hash}'`);
  return [
    `WorkflowType IN (${types.map(quoted).join(', ')})`,
    `ExecutionStatus IN (${statuses.map(quoted).join(', ')})`,
    ...(batch ? [`WorkflowId STARTS_WITH ${quoted(`${batch}/`)}`] : []),
    ...(indexed.length > 0 && (await findIndexes(temporal)).searchable ? indexed : []),
    ...(hashes.length > 0 && (await findIndexes(temporal)).indexesLabels ? hashes : []),
    ...(cursor === undefined ? [] : [queryAfter(cursor)]),
  ].join(' AND ');
}

/** The server lists open runs by their start and then ended ones by their end, so a time marks a place. */
function toCursor({ startTime, closeTime }: ExecutionInfo): string {
  return `${closeTime ? 'ended' : 'open'}-${toExactTime(closeTime ?? startTime)}`;
}

function queryAfter(cursor: string): string {
  const [, kind, time] = /^(open|ended)-(\d{4}-\d\d-\d\dT(?!24)[\d:]{8}\.\d{9}Z)$/.exec(cursor) ?? [];
  if (!time || !(parseIsoTime(time) >= 0))
    throw new UsageError(`${JSON.stringify(cursor)} is not a cursor. Give that of the last run of a list.`);
  return kind === 'open' ? `(ExecutionStatus != 'Running' OR StartTime < '${time}')` : `CloseTime < '${time}'`;
}

/** The server's search only narrows the choice: on some databases it ignores case, and a prefix has longer matches. */
function matches(summary: RunSummary, { agent, status, batch, labels, experiments }: ListOptions): boolean {
  if (!hasLabels(summary.labels, labels) || (experiments === false && summary.isExperiment)) return false;
  if (batch !== undefined && !isInBatch(summary, batch)) return false;
  if (summary.unreadable) return !status || summary.status === (status === 'waiting' ? 'running' : status);
  return (agent === undefined || summary.agent === agent) && (!status || summary.status === status);
}

/** Only its input says so. One that has gone meanwhile is left out too. */
async function isExperimentalBatch({ temporal }: Link, { id, kind }: RunSummary): Promise<boolean> {
  if (kind !== 'batch') return false;
  const input = await readInput<BatchInput>(temporal, { workflowId: id });
  return !input || input.fork?.live === false;
}

const isInBatch = (run: RunSummary, batch: string) =>
  run.unreadable ? mayBeRowOf(run.id, batch) : run.batch === batch;

/** A memo has a run's totals only as of its last wait or its own end, and those of 0.1.0 lack a failure's reason. */
export async function bringUpToDate({ temporal }: Link, run: RunSummary): Promise<RunSummary> {
  if (run.kind === 'batch' || run.unreadable || run.status === 'completed' || run.status === 'waiting') return run;
  try {
    const reader = new RunReader(temporal, run.id);
    const snapshot = await reader.snapshot();
    const state = await reader.state(snapshot);
    const { ending } = snapshot;
    const usd = state.spend.usd + (await sumUntakenUsd(temporal, snapshot, state));
    return { ...run, steps: state.step, usd, error: ending?.error, interrupted: listInterrupted(state, !!ending) };
  } catch {
    return run;
  }
}

/** A batch completes once all its runs have ended, well or not. That must not pass for a success. */
export function findRunsFailed(status: RunStatus, counts: BatchMemo['counts']): RunError | undefined {
  const { completed, failed, cancelled } = counts;
  if (status !== 'completed' || failed + cancelled === 0) return undefined;
  const runs = count(completed + failed + cancelled, 'run');
  return { type: 'RunsFailed', message: `${(failed + cancelled).toLocaleString('en')} of ${runs} did not complete.` };
}

/** A filter on status, or a later page, can find an execution that failed, although the run was resumed. */
async function wasContinued(
  { temporal }: Link,
  { execution, closeTime }: ExecutionInfo,
  { status, cursor }: ListOptions,
): Promise<boolean> {
  const latest = (status ?? cursor) && closeTime ? await describe(temporal, execution?.workflowId ?? '') : undefined;
  return latest !== undefined && executionId(latest) !== execution?.runId;
}

export async function findRun(link: Link, id: string): Promise<RunSummary | undefined> {
  const info = (await describe(link.temporal, id))?.workflowExecutionInfo;
  const isOurs = info && Object.values<string>(WORKFLOW_TYPES).includes(info.type?.name ?? '');
  return isOurs ? summarise(link, info) : undefined;
}

async function summarise({ temporal }: Link, info: ExecutionInfo): Promise<RunSummary> {
  const known = {
    id: info.execution?.workflowId ?? '',
    kind: info.type?.name === BATCH_WORKFLOW ? 'batch' : 'run',
    status: readStatus(info),
    cursor: toCursor(info),
    startedAt: new Date(millis(info.startTime)).toISOString(),
    endedAt: info.closeTime ? new Date(millis(info.closeTime)).toISOString() : undefined,
  } as const;
  try {
    const {
      cost: _cost,
      end: _end,
      format,
      ...run
    } = (await readMemo<RunMemo>(getConverter(temporal), info, 'longhaul')) ?? ({} as RunMemo);
    const batch = await readMemo<BatchMemo>(getConverter(temporal), info, 'longhaulBatch');
    const waiting = known.status === 'running' ? run.waiting : undefined;
    const status = waiting ? 'waiting' : readStatus(info, batch);
    return {
      ...known,
      status,
      ...run,
      batch: batch ? undefined : findBatch(known.id, { format, batch: run.batch }),
      ...((await isExperiment(temporal, info)) && { isExperiment: true }),
      waiting,
      ...(batch && {
        agent: batch.agent,
        labels: batch.labels,
        usd: batch.usd,
        counts: batch.counts,
        interrupted: batch.interrupted,
        error: batch.stopped ?? findRunsFailed(status, batch.counts),
      }),
    };
  } catch (error) {
    return { ...known, unreadable: errorMessage(error) };
  }
}
