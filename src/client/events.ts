import { type Logged, usageOf } from '../core/report.js';
import { logOf } from '../history/lineage.js';
import type { RunReader, Snapshot } from '../history/reader.js';
import { type Link, rideOut } from './link.js';
import { Narrator, type RunEvent } from './narrator.js';
import { type Pending, pendingOf } from './pending.js';
import { watch } from './watch.js';

export interface EventOptions {
  /** Leaves out earlier steps, and does not read them. Default 1. */
  fromStep?: number;
  signal?: AbortSignal;
}

export async function* eventsOf(link: Link, reader: RunReader, options: EventOptions): AsyncGenerator<RunEvent> {
  let { fromStep = 1 } = options;
  let narrator = new Narrator();
  let lastTold: Logged | undefined;
  let pending: Pending[] = [];
  const pollMs = () => (pending.length === 0 ? undefined : Math.min(...pending.map(pollMsFor)));

  for await (const snapshot of watch(link, reader, { signal: options.signal, pollMs })) {
    const logSince = async (step: number) =>
      logOf(await rideOut(link, link.closed, () => reader.lineage(snapshot.current, step - 1)));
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
      return yield { type: 'end', step, status, error, usage: usageOf(narrator.state) };
    }
    if (news.length > 0 && narrator.waitsForMessage) yield { type: 'waiting', step };
    pending = await pendingOf(link, snapshot);
    yield* narrator.overhear(pending.filter((activity) => isStillPending(activity, snapshot)));
  }
}

/** History is read after the description, so it may already hold the activity's end. */
const isStillPending = ({ activityId }: Pending, { current }: Snapshot) => !current.scheduled(activityId)?.isClosed;

const pollMsFor = ({ kind, isRunning }: Pending) => (kind === 'model' && isRunning ? 20 : 400);
