/** Learns from Temporal that a top run has closed, and makes a report of its end. */
import type { Client } from '@temporalio/client';
import { LRUCache } from 'lru-cache';
import pLimit from 'p-limit';
import { millis } from '../../history/execution.js';
import { awaitClose, getConverter, isTransient } from '../../history/live.js';
import { decode, type HistoryEvent, inlineStored } from '../../history/payloads/decode.js';
import { isUnknownRun, RunReader } from '../../history/reader.js';
import { listExecutions, quoted } from '../../history/search.js';
import type { Task, Watched } from '../../jobs/activities.js';
import { type Report, toSeq } from '../../jobs/protocol.js';
import { describeRun } from '../../jobs/report.js';
import { RUN_WORKFLOW } from '../../log/protocol.js';
import type { ActivityAttempt } from '../attempt.js';

/** A worker that shuts down waits for this activity, so it is short. */
const WATCH_MS = 4000;
/** Once one run has closed, a watch waits this long for half of the others, so that they travel together. */
const GATHER_MS = 250;
const NOTHING = { usd: 0, steps: 0 };

/** Later than all that the execution has said, and earlier than all that the next one will. */
const seqOfEnd = ({ seq }: Watched, closedAt: number) => Math.max(seq + 1, toSeq(closedAt + 1) - 1);

/** Nothing if the run is open. One that cannot be read counts as failed, so that it holds up no other. */
export async function readEnd(client: Client, watched: Watched): Promise<Report | undefined> {
  const { run, seq } = watched;
  try {
    const reader = new RunReader(client, run);
    const snapshot = await reader.snapshot();
    if (!snapshot.ending) return undefined;
    const { status, error, at } = snapshot.ending;
    return { ...describeRun(run, await reader.state(snapshot), true), seq: seqOfEnd(watched, at), status, error };
  } catch (error) {
    if (isTransient(error)) throw error;
    const end = { run, seq: seq + 1, spent: NOTHING };
    return isUnknownRun(error) ? { ...end, status: 'cancelled', isMissing: true } : { ...end, status: 'failed' };
  }
}

/** Nothing if the run is still open when the server ends the request. */
async function awaitEnd(client: Client, watched: Watched): Promise<Report | undefined> {
  const event = await awaitClose(client, watched.run).catch((error: unknown): HistoryEvent => {
    if (isTransient(error)) throw error;
    return {};
  });
  if (!event) return undefined;
  await inlineStored(getConverter(client), [event]).catch(() => 'its history is read instead');
  const { workflowExecutionCompletedEventAttributes: completed, eventTime } = event;
  const { report } =
    (await decode<{ report?: Report }>(getConverter(client), completed?.result).catch(() => undefined)) ?? {};
  return report
    ? { ...report, seq: seqOfEnd(watched, millis(eventTime)), status: 'completed' }
    : readEnd(client, watched);
}

export class Watches {
  /** A batch asks about most runs again a moment later, so each request stays open from one watch to the next. */
  readonly #open = new LRUCache<string, { end: Promise<Report | undefined>; left: AbortController }>({
    max: 10_000,
    ttl: WATCH_MS + 1000,
    ttlAutopurge: true,
    updateAgeOnGet: true,
    dispose: ({ left }) => left.abort(),
  });

  async watch({ runs }: Task<'watchRuns'>, { client }: ActivityAttempt): Promise<Report[]> {
    const ends: Report[] = [];
    let timer: NodeJS.Timeout | undefined;
    await new Promise<void>((done) => {
      const until = performance.now() + WATCH_MS;
      timer = setTimeout(done, WATCH_MS);
      for (const run of runs) {
        void this.#follow(client, run).then((end) => {
          if (!end || (ends.push(end) * 2 < runs.length && ends.length > 1)) return;
          clearTimeout(timer);
          timer = setTimeout(done, ends.length * 2 >= runs.length ? 0 : Math.min(GATHER_MS, until - performance.now()));
        });
      }
    });
    return [...ends];
  }

  #follow(client: Client, watched: Watched): Promise<Report | undefined> {
    const key = `${watched.seq} ${watched.run}`;
    const known = this.#open.get(key);
    if (known) return known.end;
    const left = new AbortController();
    const end = client.withAbortSignal(left.signal, () => awaitEnd(client, watched)).catch(() => undefined);
    this.#open.set(key, { end, left });
    void end.then((report) => report ?? this.#open.delete(key));
    return end;
  }
}

export async function findTerminated(
  { job, since }: Task<'findTerminated'>,
  { client }: ActivityAttempt,
): Promise<Report[]> {
  const ids = `(WorkflowId = ${quoted(job)} OR WorkflowId STARTS_WITH ${quoted(`${job}/`)})`;
  const after = `CloseTime > ${quoted(new Date(since).toISOString())}`;
  const runs = new Set<string>();
  for await (const { execution } of listExecutions(
    client,
    `${ids} AND WorkflowType = '${RUN_WORKFLOW}' AND ExecutionStatus = 'Terminated' AND ${after}`,
  )) {
    runs.add(execution?.workflowId ?? '');
  }
  return (await pLimit(8).map(runs, async (run) => (await readEnd(client, { run, seq: 0 })) ?? [])).flat();
}
