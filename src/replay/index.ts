import type { HistoryAndWorkflowId } from '@temporalio/client';
import proto from '@temporalio/proto';
import { type ReplayResult, type ReplayWorkerOptions, Worker } from '@temporalio/worker';
import type { RunReport } from '../core/report.js';
import { prebuiltBundle } from '../host/workflow-bundle.js';
import type { History, Source } from './file.js';
import { type ReadOptions, Recording } from './recording.js';

export type { Source } from './file.js';
export type { ReadOptions } from './recording.js';

/** The first place where a history is not what the workflow code produces. */
export interface Divergence {
  /** The id of the run, sub-agent or batch, and Temporal's run id of its execution. */
  id: string;
  execution: string;
  eventId: number;
  eventType: string;
  /** In the words of Temporal's replayer. */
  reason: string;
}

export interface Replayed {
  id: string;
  /** How many were replayed. */
  executions: number;
  /** The run's report or, for a batch, one for each of its runs. None after a divergence. */
  reports: RunReport[];
  divergence?: Divergence;
}

/** Runs the workflow code over every execution in an export. It needs no server, and calls no model and no tool. */
export async function replay(source: Source, options: ReadOptions = {}): Promise<Replayed> {
  const recording = await Recording.read(source, options);
  const { id, histories, converter } = recording;
  const divergence = await firstDivergence(histories, {
    workflowBundle: prebuiltBundle(),
    // Without the storage, to which the replayer would write.
    dataConverter: { ...options.dataConverter, payloadCodecs: converter.payloadCodecs, externalStorage: undefined },
  });
  if (divergence) return { id, executions: histories.length, reports: [], divergence };
  const reports = await Promise.all(recording.runIds.map((each) => recording.report(each)));
  return { id, executions: histories.length, reports };
}

type ErrorIn = (id: string, events: History['events']) => Promise<Error | undefined>;

async function firstDivergence(histories: History[], options: ReplayWorkerOptions): Promise<Divergence | undefined> {
  // The replayer takes a history only when asked for a result, so one serves for all.
  const queue: HistoryAndWorkflowId[] = [];
  const results = Worker.runReplayHistories(options, queue);
  const errorIn: ErrorIn = async (workflowId, events) => {
    queue.push({ workflowId, history: { events } });
    return ((await results.next()).value as ReplayResult).error;
  };
  try {
    for (const history of histories) {
      const error = await errorIn(history.id, history.events);
      if (error) return await locate(history, error, errorIn);
    }
    return undefined;
  } finally {
    await results.return?.();
  }
}

/** The replayer seldom says which event it stopped at, so this looks for the shortest beginning that fails. */
async function locate({ id, runId, events }: History, error: Error, errorIn: ErrorIn): Promise<Divergence> {
  // The first two events come before any code has run.
  let [passes, fails] = [2, events.length];
  while (fails - passes > 1) {
    const length = (passes + fails) >> 1;
    if (await errorIn(id, events.slice(0, length))) fails = length;
    else passes = length;
  }
  const eventType = proto.temporal.api.enums.v1.EventType[events[fails - 1]?.eventType ?? 0] ?? '';
  return { id, execution: runId, eventId: fails, eventType, reason: error.message.replace(/^.*?Details: /, '') };
}
