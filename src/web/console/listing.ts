/** Runs and batches as the console names them: with their first start, and what they are a fork of. */
import type { Client } from '@temporalio/client';
import pLimit from 'p-limit';
import type { ListOptions, Longhaul, RunSummary, ScheduleSummary } from '../../client/index.js';
import { iso } from '../../common/text.js';
import { readBatch } from '../../history/batch/stored.js';
import { millis } from '../../history/execution.js';
import { readInput } from '../../history/input.js';
import { listExecutions, quoted } from '../../history/search.js';
import type { RunInput } from '../../log/input.js';

const PAGE = 50;
/** The server cannot search in prompts, so one request reads this many runs at most. */
const MAX_SEARCHED = 2000;

export interface ForkOf {
  id: string;
  /** Calls with a side effect never run, need approval, or run freely. */
  kind: 'dry' | 'guarded' | 'live';
}

export interface Listed extends RunSummary {
  forkOf?: ForkOf;
}

export interface ListPage {
  runs: Listed[];
  /** The cursor of the next page, if there may be one. */
  next?: string;
}

export async function listPage(
  client: Longhaul,
  { find, ...filter }: ListOptions & { find?: string },
): Promise<ListPage> {
  const limit = find ? MAX_SEARCHED : PAGE;
  const read = await client.list({ ...filter, limit });
  const wanted = find?.toLowerCase() ?? '';
  const runs = read.filter(({ id, title = '' }) => `${id}\n${title}`.toLowerCase().includes(wanted)).slice(0, PAGE);
  const last = runs.length === PAGE ? runs.at(-1) : read.at(limit - 1);
  // A whole id finds its run however old that is, and a sub-agent too.
  const named = find && !filter.cursor && !read.some(({ id }) => id === find) && (await client.find(find));
  return { runs: await describeAll(client.temporal, named ? [named, ...runs] : runs), next: last?.cursor };
}

/** Only this reads what a run is a fork of, which takes a request for each of its executions. */
export async function findListed(client: Longhaul, id: string): Promise<Listed | undefined> {
  const found = await client.find(id);
  const [listed] = await describeAll(client.temporal, found ? [found] : []);
  if (listed?.kind !== 'run' || listed.unreadable) return listed;
  return { ...listed, forkOf: await readOrigin(client.temporal, id) };
}

export async function describeAll(temporal: Client, runs: RunSummary[]): Promise<Listed[]> {
  const starts = await readFirstStarts(temporal, runs);
  return pLimit(8).map(runs, async (run): Promise<Listed> => {
    const batch =
      run.kind === 'batch' && !run.unreadable ? await readBatch(temporal, run.id).catch(() => {}) : undefined;
    const fork = batch?.input.fork;
    return {
      ...run,
      startedAt: iso(starts.get(run.id) ?? 0),
      forkOf: fork && { id: fork.of, kind: fork.dry ? 'dry' : fork.live ? 'live' : 'guarded' },
    };
  });
}

/** A summary has the start of the latest execution, and a resume or a message makes a new one. */
async function readFirstStarts(temporal: Client, runs: RunSummary[]): Promise<Map<string, number>> {
  const starts = new Map(runs.map(({ id, startedAt }) => [id, Date.parse(startedAt)]));
  if (runs.length === 0) return starts;
  const query = `WorkflowId IN (${runs.map(({ id }) => quoted(id)).join(', ')})`;
  for await (const { execution, startTime } of listExecutions(temporal, query)) {
    const id = execution?.workflowId ?? '';
    starts.set(id, Math.min(starts.get(id) ?? Infinity, millis(startTime)));
  }
  return starts;
}

async function readOrigin(temporal: Client, id: string, runId?: string): Promise<ForkOf | undefined> {
  const { from, guarded, replay } = (await readInput<RunInput>(temporal, { workflowId: id, runId })) ?? {};
  // A dry fork's sub-agents have this too.
  if (replay) return { id: replay.origin, kind: 'dry' };
  if (from?.id === id) return readOrigin(temporal, id, from.execution);
  return from && { id: from.id, kind: guarded === 'dry' ? 'dry' : guarded ? 'guarded' : 'live' };
}

/** `started` is its latest run or batch. A launch that has failed has none. */
export type ListedSchedule = ScheduleSummary & { started?: Listed };

export async function listSchedules(client: Longhaul): Promise<ListedSchedule[]> {
  const schedules = await client.listSchedules();
  const found = await Promise.all(
    schedules.map(async ({ latest }) => (latest && (await client.find(latest.id))) ?? []),
  );
  const started = await describeAll(client.temporal, found.flat());
  return schedules.map((each) => ({ ...each, started: started.find(({ id }) => id === each.latest?.id) }));
}
