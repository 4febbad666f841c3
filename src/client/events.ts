import { joinLogs } from '../history/lineage.js';
import type { RunReader, Snapshot } from '../history/reader.js';
import type { Logged } from '../log/log.js';
import { toUsage } from '../log/report.js';
import { type Link, retryRead } from './link.js';
import { Narrator, type RunEvent } from './log-events.js';
import { type PendingActivity, readPendingActivities } from './pending.js';
import { watch } from './watch.js';

export interface EventOptions {
  /** Leaves out earlier steps, and does not read them. Default 1. */
  fromStep?: number;
  signal?: AbortSignal;
}

export async function* followEvents(link: Link, reader: RunReader, options: EventOptions): AsyncGenerator<RunEvent> {
  let { fromStep = 1 } = options;
  let narrator = new Narrator();
  let lastTold: Logged | undefined;
  let pending: PendingActivity[] = [];
  const pollMs = () => (pending.length === 0 ? undefined : Math.min(...pending.map(pollMsFor)));

  for await (const snapshot of watch(link, reader, { signal: options.signal, pollMs })) {
    const logSince = async (step: number) =>
      joinLogs(await retryRead(link, link.closed, () => reader.lineage(snapshot.current, step - 1)));
    let log = await logSince(lastTold ? narrator.state.step : fromStep);
    const position = lastTold ? log.lastIndexOf(lastTold) : -1;
    if (lastTold && position < 0) {
      fromStep = (snapshot.current.inheritedStep ?? 0) + 1;
      narrator = new Narrator();
      log = await logSince(fromStep);
      yield { type: 'rewind', step: fromStep };
    }
    const news = log.slice(position + 1);
    for (const { entry } of news) yield* [...narrator.tell(entry)].filter(({ step }) => step >= fromStep);
    lastTold = log.at(-1);

    const { step } = narrator.state;
    if (snapshot.ending) {
      const { status, error } = snapshot.ending;
      return yield { type: 'end', step, status, error, usage: toUsage(narrator.state) };
    }
    if (news.length > 0 && narrator.waitsForMessage) yield { type: 'waiting', step };
    pending = await readPendingActivities(link, snapshot);
    yield* narrator.overhear(pending.filter((activity) => isStillPending(activity, snapshot)));
  }
}

/** History is read after the description, so it may already hold the activity's end. */
const isStillPending = ({ activityId }: PendingActivity, { current }: Snapshot) =>
  !current.scheduled(activityId)?.isClosed;

const pollMsFor = ({ kind, isRunning }: PendingActivity) => (kind === 'model' && isRunning ? 20 : 400);
