import proto from '@temporalio/proto';
import { type ReplayWorkerOptions, Worker } from '@temporalio/worker';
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
  const replayer = {
    workflowBundle: prebuiltBundle(),
    // Without the storage, to which the replayer would write.
    dataConverter: { ...options.dataConverter, payloadCodecs: converter.payloadCodecs, externalStorage: undefined },
  };
  const failure = await firstFailure(replayer, histories);
  if (failure) return { id, executions: histories.length, reports: [], divergence: await locate(replayer, failure) };
  const reports = await Promise.all(recording.runIds.map((each) => recording.report(each)));
  return { id, executions: histories.length, reports };
}

interface Failure {
  history: History;
  error: Error;
}

async function firstFailure(replayer: ReplayWorkerOptions, histories: History[]): Promise<Failure | undefined> {
  const queue = histories.map(({ id, events }) => ({ workflowId: id, history: { events } }));
  let index = 0;
  for await (const { error } of Worker.runReplayHistories(replayer, queue)) {
    const history = histories[index++];
    if (error && history) return { history, error };
  }
  return undefined;
}

/** The replayer seldom says which event it stopped at, so this looks for the shortest beginning that fails. */
async function locate(replayer: ReplayWorkerOptions, { history, error }: Failure): Promise<Divergence> {
  const { id, runId, events } = history;
  // The first two events come before any code has run.
  let [passes, fails] = [2, events.length];
  while (fails - passes > 1) {
    const length = (passes + fails) >> 1;
    if (await firstFailure(replayer, [{ ...history, events: events.slice(0, length) }])) fails = length;
    else passes = length;
  }
  const eventType = proto.temporal.api.enums.v1.EventType[events[fails - 1]?.eventType ?? 0] ?? '';
  return { id, execution: runId, eventId: fails, eventType, reason: error.message };
}
