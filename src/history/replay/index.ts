import type { HistoryAndWorkflowId } from '@temporalio/client';
import proto from '@temporalio/proto';
import { type ReplayResult, type ReplayWorkerOptions, Worker } from '@temporalio/worker';
import { prebuiltBundle } from '../../common/dist.js';
import { checkArgument, checkOptions } from '../../common/options.js';
import { brief } from '../../common/text.js';
import type { RunReport } from '../../log/report.js';
import { type History, SOURCE, type Source } from './file.js';
import { READ_OPTIONS, type ReadOptions, Recording } from './recording.js';

export type { Source } from './file.js';
export type { ReadOptions } from './recording.js';

/** The first place where a history is not what the workflow code produces. */
export interface Divergence {
  /** The id of the run, sub-agent or batch, and Temporal's run id of its execution. */
  id: string;
  execution: string;
  eventId: number;
  eventType: string;
  /** The reason that Temporal's replayer gave. */
  reason: string;
}

export interface Replayed {
  id: string;
  /** How many executions were replayed. */
  executions: number;
  /** The run's report or, for a batch, one for each of its runs. It is empty after a divergence. */
  reports: RunReport[];
  divergence?: Divergence;
}

/** Runs the workflow code over every execution in an export. It needs no server, and calls no model and no tool. */
export async function replay(source: Source, options: ReadOptions = {}): Promise<Replayed> {
  checkArgument('replay()', 'the source', source, SOURCE);
  checkOptions('replay()', options, READ_OPTIONS);
  const recording = await Recording.read(source, options);
  const { id, histories, converter } = recording;
  const divergence = await firstDivergence(histories, {
    workflowBundle: prebuiltBundle(),
    // The storage is left out, because the replayer would write to it.
    dataConverter: { ...options.dataConverter, payloadCodecs: converter.payloadCodecs, externalStorage: undefined },
  });
  if (divergence) return { id, executions: histories.length, reports: [], divergence };
  const reports = await Promise.all(recording.runIds.map((each) => recording.report(each)));
  return { id, executions: histories.length, reports };
}

type ErrorIn = (id: string, events: History['events']) => Promise<Error | undefined>;

async function firstDivergence(histories: History[], options: ReplayWorkerOptions): Promise<Divergence | undefined> {
  // The replayer takes a history only when asked for a result, so one replayer serves for all histories.
  const queue: HistoryAndWorkflowId[] = [];
  const results = Worker.runReplayHistories(options, queue);
  const errorIn: ErrorIn = async (workflowId, events) => {
    // The replayer may hang on a history in which no workflow task has started.
    if (!events.some((event) => event.workflowTaskStartedEventAttributes)) return undefined;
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

async function locate(history: History, { message }: Error, errorIn: ErrorIn): Promise<Divergence> {
  const { id, runId, events } = history;
  const named = /HistoryEvent(?:\(id| \{ event_id): (\d+)/.exec(message)?.[1];
  const eventId = named ? Number(named) : await shortestFailure(history, errorIn);
  const eventType = proto.temporal.api.enums.v1.EventType[events[eventId - 1]?.eventType ?? 0] ?? '';
  // The words that matter come wrapped in a dump of the failure.
  const reason = brief(/message: "((?:\\.|[^"\\])*)"/.exec(message)?.[1] ?? message, 400);
  return { id, execution: runId, eventId, eventType, reason };
}

/** Finds the shortest start of a history that fails, because the replayer does not always say where it stopped. */
async function shortestFailure({ id, events }: History, errorIn: ErrorIn): Promise<number> {
  let [passes, fails] = [0, events.length];
  while (fails - passes > 1) {
    const length = (passes + fails) >> 1;
    if (await errorIn(id, events.slice(0, length))) fails = length;
    else passes = length;
  }
  return fails;
}
