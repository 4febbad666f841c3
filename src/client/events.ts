import type { RunReader, Snapshot } from '../history/reader.js';
import { needsPerson } from '../log/approvals.js';
import type { Logged } from '../log/log.js';
import { FOLLOW_LEASE_MS, type Follower } from '../log/protocol.js';
import { toUsage } from '../log/report.js';
import { type Link, retryRead } from './link.js';
import { EventMaker, type RunEvent } from './log-events.js';
import { type PendingActivity, readPendingActivities } from './pending.js';
import { ProgramFeed } from './programs.js';
import { watch, type WatchOptions } from './watch.js';

export interface EventOptions {
  /** Leaves out earlier steps, and does not read them. Default 1. */
  fromStep?: number;
  signal?: AbortSignal;
}

/** What one look at a run has found: first the log's new events, and then those that are in no log. */
export interface Round {
  logged: RunEvent[];
  live: RunEvent[];
}

export interface RoundOptions extends EventOptions, Pick<WatchOptions, 'onLook'> {
  /** While this holds, the run is not asked for live text. */
  isCrowded?: () => boolean;
  /** Also gives the calls of the run's programs. */
  withPrograms?: boolean;
}

export async function* followRounds(link: Link, reader: RunReader, options: RoundOptions): AsyncGenerator<Round> {
  let { fromStep = 1 } = options;
  let maker = new EventMaker();
  let lastSent: Logged | undefined;
  let pending: PendingActivity[] = [];
  // A run has one program at a time.
  let program: ProgramFeed | undefined;
  const readProgram = (until?: number) => retryRead(link, link.closed, async () => (await program?.read(until)) ?? []);
  using lease = new Lease(link, reader.id);
  const pollMs = ({ current, description }: Snapshot) => {
    if (pending.length > 0) return Math.min(...pending.map(pollMsFor));
    // A program's calls add nothing to this run's history.
    if (program) return needsPerson(maker.state) ? 2000 : 300;
    // The newer events may have begun a reply, and history then stands still until its end.
    return current.isAheadOf(description) ? 0 : undefined;
  };

  for await (const snapshot of watch(link, reader, { ...options, pollMs })) {
    let logged: RunEvent[] = [];
    const logSince = (step: number) => retryRead(link, link.closed, () => reader.log(snapshot.current, step - 1));
    let log = await logSince(lastSent ? maker.state.step : fromStep);
    const position = lastSent ? log.lastIndexOf(lastSent) : -1;
    if (lastSent && position < 0) {
      fromStep = (snapshot.current.inheritedStep ?? 0) + 1;
      [maker, program] = [new EventMaker(), undefined];
      log = await logSince(fromStep);
      logged.push({ type: 'rewind', step: fromStep });
    }
    const added = log.slice(position + 1);
    for (const { entry, at } of added) {
      for (const event of [...maker.fromEntry(entry)].filter(({ step }) => step >= fromStep)) {
        if (program) logged = logged.concat(await readProgram(at));
        if (event.type === 'result') program = undefined;
        if (event.type === 'subagent' && event.isProgram && options.withPrograms)
          program ??= new ProgramFeed(link.temporal, event);
        logged.push(event);
      }
    }
    if (program) logged = logged.concat(await readProgram());
    lastSent = log.at(-1);

    const { step } = maker.state;
    if (snapshot.ending) {
      const { status, error } = snapshot.ending;
      return yield { logged, live: [{ type: 'end', step, status, error, usage: toUsage(maker.state) }] };
    }
    const live: RunEvent[] = added.length > 0 && maker.waitsForMessage ? [{ type: 'waiting', step }] : [];
    pending = await readPendingActivities(link, snapshot);
    live.push(...maker.fromHeartbeats(pending.filter((activity) => isStillPending(activity, snapshot))));
    const isBusy = pending.length > 0 || snapshot.description.pendingWorkflowTask;
    if (isBusy && !options.isCrowded?.()) lease.renew({ wholeText: maker.hasGap });
    yield { logged, live };
  }
}

const RETRY_MS = 500;

/** A run sends live text only while somebody asks for it. */
class Lease implements Disposable {
  readonly #left = new AbortController();
  #askedAt = { lease: -Infinity, wholeText: -Infinity };

  constructor(
    private readonly link: Link,
    private readonly id: string,
  ) {}

  /** A query needs a worker, so nothing waits for its answer. Without one, text comes with the regular heartbeats. */
  renew(follower: Follower): void {
    const kind = follower.wholeText ? 'wholeText' : 'lease';
    if (performance.now() - this.#askedAt[kind] < FOLLOW_LEASE_MS / 2) return;
    this.#askedAt[kind] = this.#askedAt.lease = performance.now();
    const { temporal, closed } = this.link;
    const handle = temporal.workflow.getHandle(this.id);
    const query = () => temporal.withDeadline(Date.now() + FOLLOW_LEASE_MS, () => handle.query('follow', follower));
    temporal.withAbortSignal(AbortSignal.any([this.#left.signal, closed]), query).catch(() => {
      // A run that has only just started, or whose worker is changing, may answer a moment later.
      this.#askedAt[kind] = Math.min(this.#askedAt[kind], performance.now() - FOLLOW_LEASE_MS / 2 + RETRY_MS);
    });
  }

  [Symbol.dispose](): void {
    this.#left.abort();
  }
}

/** History is read after the description, so it may already hold the activity's end. */
const isStillPending = ({ activityId }: PendingActivity, { current }: Snapshot) =>
  !current.scheduled(activityId)?.isClosed;

const pollMsFor = ({ kind, isRunning }: PendingActivity) => (kind === 'model' && isRunning ? 20 : 400);
