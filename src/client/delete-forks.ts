/** Finds the forks that keep a copy of what a deletion removes. */
import type { Client } from '@temporalio/client';
import { readBatch } from '../history/batch/stored.js';
import { BATCH_WORKFLOW } from '../jobs/batch.js';
import { millis } from '../history/execution.js';
import { LiveExecution } from '../history/live.js';
import type { ExecutionInfo } from '../history/payloads/decode.js';
import { listExecutions, quoted } from '../history/search.js';
import { RUN_WORKFLOW } from '../log/protocol.js';
import { ignoreUnreadable, indexParts, isBatch, readRunMemo, type Target, workflowId } from './delete-target.js';

const MAX_NAMESAKES = 200;

type Forks = Map<string, string>;

export async function findForks(client: Client, targets: Map<string, Target>): Promise<Forks> {
  if (targets.size === 0) return new Map();
  return new Map([...(await findBatchForks(client, targets)), ...(await findRunForks(client, targets))]);
}

/** Also holds back each target that an open fork has yet to copy. */
async function findRunForks(client: Client, targets: Map<string, Target>): Promise<Forks> {
  const forks = new Map<string, string>();
  const parts = indexParts(targets.values());
  for (const { execution } of await listPossibleForks(client, targets)) {
    const origin = { id: execution?.workflowId ?? '', execution: execution?.runId ?? '' };
    const fork = await LiveExecution.open(client, origin).catch(ignoreUnreadable);
    const from = fork?.input.from?.id;
    if (!fork || !from || from === fork.id) continue;
    const target = parts.get(from);
    const source = target?.id ?? forks.get(from);
    if (source) forks.set(fork.id, source);
    // A fork has its own conversation, and its own files, once it has described its agent.
    if (!target || fork.ending || fork.log.some(({ entry }) => entry.type === 'opened')) continue;
    target.obstacle ??= `has the fork ${fork.id}, which has not copied it yet. Try again once a worker has begun the fork.`;
  }
  return forks;
}

/** A forked batch has a copy of its origin's rows, also of those that it never ran. */
async function findBatchForks(client: Client, targets: Map<string, Target>): Promise<Forks> {
  const forks = new Map<string, string>();
  if (![...targets.values()].some(({ latest }) => isBatch(latest))) return forks;
  const query = `WorkflowType = '${BATCH_WORKFLOW}' AND StartTime >= ${quoted(findFirstStart(targets))}`;
  const origins = new Map<string, string | undefined>();
  for await (const info of listExecutions(client, query)) {
    if (origins.has(workflowId(info))) continue;
    const batch = await readBatch(client, workflowId(info)).catch(ignoreUnreadable);
    origins.set(workflowId(info), batch?.input.fork?.of);
  }
  const heirs = new Set(targets.keys());
  for (const id of heirs) {
    for (const [fork, origin] of origins) if (origin === id && heirs.add(fork)) forks.set(fork, forks.get(id) ?? id);
  }
  return forks;
}

function findFirstStart(targets: Map<string, Target>): string {
  const executions = [...targets.values()].flatMap(({ latest, others }) => [latest, ...others]);
  return new Date(
    executions.reduce((first, { startTime }) => Math.min(first, millis(startTime)), Infinity),
  ).toISOString();
}

/** Oldest first. A fork that 0.1.0 started has no mark, but it has its origin's title. */
async function listPossibleForks(client: Client, targets: Map<string, Target>): Promise<ExecutionInfo[]> {
  const titles = new Set([...targets.values()].map(({ title }) => title));
  const query = `WorkflowType = '${RUN_WORKFLOW}' AND StartTime >= ${quoted(findFirstStart(targets))}`;
  const parts = indexParts(targets.values());
  const marked: ExecutionInfo[] = [];
  const namesakes: ExecutionInfo[] = [];
  for await (const info of listExecutions(client, query, 1000)) {
    if (info.memo?.fields?.longhaulFork) marked.push(info);
    else if (parts.has(workflowId(info)) || namesakes.length >= MAX_NAMESAKES) continue;
    else if (titles.has((await readRunMemo(client, info))?.title ?? '')) namesakes.push(info);
  }
  return [...marked, ...namesakes].toSorted((a, b) => millis(a.startTime) - millis(b.startTime));
}
