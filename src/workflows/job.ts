/** What a workflow does for the ledger that it hosts: it takes reports, sends answers, and starts message batches. */
import {
  ActivityFailure,
  CancellationScope,
  condition,
  defineSignal,
  setHandler,
  startChild,
  uuid4,
  workflowInfo,
} from '@temporalio/workflow';
import { count } from '../common/text.js';
import type { Task } from '../jobs/activities.js';
import type { Family } from '../jobs/family.js';
import type { Ledger } from '../jobs/ledger.js';
import { type Collected, MESSAGE_BATCH_WORKFLOW, type Submission, type Tracked } from '../jobs/message-batch.js';
import type { Pool } from '../jobs/pool.js';
import { hasEnded, isReport, ledgerOf, type Report } from '../jobs/protocol.js';
import { FORMAT } from '../log/format.js';
import { OWNER_MEMO } from '../log/protocol.js';
import { schedule, signal } from './schedule.js';

/** A replay must end before too many reports pile up. */
const MAX_EVENTS = 3000;
const MAX_WATCHED = 500;
const AUDIT_EVERY_MS = { busy: 10_000, idle: 600_000 };
/** How long a run that has ended may take to show in Temporal's search. */
const INDEX_LAG_MS = 60_000;

export interface Books {
  ledger: Ledger;
  pool: Pool;
  take(report: Report, now: number): void;
  collect(collected: Collected): void;
}

export class Job {
  hasNews = true;
  readonly #watched = new Set<string>();
  readonly #times = { news: Date.now(), audit: Date.now() };

  constructor(
    readonly id: string,
    private readonly books: Books,
  ) {}

  /** Temporal keeps the signals until this is called. */
  listen(): void {
    setHandler(defineSignal<[Report]>('report'), (report) => this.take(isReport(report) ? [report] : []));
    setHandler(defineSignal<[Collected]>('collected'), (collected) => {
      if (collected?.costs) this.books.collect(collected);
      this.hasNews = true;
    });
  }

  take(reports: Report[]): void {
    for (const report of reports) this.books.take(report, Date.now());
    if (reports.length === 0) return;
    this.hasNews = true;
    this.#times.news = Date.now();
  }

  /** Goes on with the message batches of the ledger before. Gives the results that that one has not booked. */
  async restore(tracked: Tracked[] = [], resumes?: boolean): Promise<Collected[]> {
    if (tracked.length === 0) return [];
    const restored = await schedule('restoreMessageBatches', { tracked, resumes }, 'Check on the message batches');
    for (const each of restored) this.books.pool.restore(each);
    for (const { tracked, collected } of restored) if (collected && !tracked.isOut) this.books.collect(collected);
    return restored.flatMap(({ tracked, collected }) => (tracked.isOut && collected) || []);
  }

  async send(task: Task<'sendNotices'>): Promise<void> {
    const { length } = task.notices;
    if (length > 0) this.#takeEnds(await schedule('sendNotices', task, `Answer ${count(length, 'run')}`));
  }

  /** Learns from Temporal when these top runs close. Nothing waits for that. */
  watch(families: Family[]): void {
    const runs = families
      .filter((family) => !hasEnded(family) && !this.#watched.has(family.top))
      .slice(0, MAX_WATCHED - this.#watched.size)
      .map((family) => ({ run: family.top, seq: family.find(family.top)?.seq ?? 0 }));
    if (runs.length === 0) return;
    for (const { run } of runs) this.#watched.add(run);
    void schedule('watchRuns', { runs }, `Wait for ${count(runs.length, 'run')}`, { cancellationType: 'ABANDON' })
      .catch(() => [])
      .then((ends) => {
        for (const { run } of runs) this.#watched.delete(run);
        this.take(ends);
        this.hasNews = true;
      });
  }

  /** Submits, cancels and deletes message batches. `publish` records them before their workflows start. */
  async tend(
    publish: () => void,
    { coming = 0, deadline }: { coming?: number; deadline?: number } = {},
  ): Promise<void> {
    const { pool } = this.books;
    const { workflowId: ledger, taskTimeoutMs } = workflowInfo();
    const submissions = pool.submit(Date.now(), coming, () => ledgerOf(this.id) + uuid4().slice(0, 8));
    const [cut, finished] = [pool.cutShort(Date.now(), deadline), pool.takeFinished()];
    this.hasNews ||= pool.hasPickups;
    publish();
    await CancellationScope.nonCancellable(() =>
      Promise.all([
        ...submissions.map(({ tracker, kind, requests, until }) =>
          startChild(MESSAGE_BATCH_WORKFLOW, {
            workflowId: tracker,
            args: [{ format: FORMAT, job: this.id, ledger, kind, requests, until } satisfies Submission],
            staticSummary: `A message batch of ${count(requests.length, 'request')}`,
            memo: { [OWNER_MEMO]: this.id },
            workflowTaskTimeout: taskTimeoutMs,
            parentClosePolicy: 'ABANDON',
          }),
        ),
        ...cut.map(({ tracker, until }) => signal(tracker, 'cancel', until)),
        ...finished.map(
          ({ kind, messageBatch }) =>
            messageBatch &&
            schedule('deleteMessageBatch', { kind, messageBatch }, 'Delete a message batch').catch(ignoreFault),
        ),
      ]),
    );
  }

  /** Also looks for runs that were terminated while they waited: often at first, then ever less. */
  async awaitNews(wakeAt = Infinity): Promise<void> {
    const times = this.#times;
    const pauseMs = Math.min(Math.max((times.audit - times.news) / 2, AUDIT_EVERY_MS.busy), AUDIT_EVERY_MS.idle);
    const auditAt = times.audit + pauseMs;
    const ms = Math.max(1, Math.ceil(Math.min(auditAt, wakeAt, this.books.pool.wakeAt) - Date.now()));
    if (!this.hasNews) await condition(() => this.hasNews, ms);
    if (Date.now() < auditAt) return;
    const since = times.audit - INDEX_LAG_MS;
    times.audit = Date.now();
    if (this.#watched.size > 0 && this.#watched.size >= this.books.ledger.open.length) return;
    const ends = await schedule('findTerminated', { job: this.id, since }, 'Check on the runs').catch(ignoreFault);
    this.#takeEnds(ends ?? []);
  }

  /** A sub-agent's end is for its parent to report. */
  #takeEnds(ends: Report[]): void {
    this.take(ends.filter(({ run }) => run === this.id || this.books.ledger.families.has(run)));
  }

  get isLong(): boolean {
    return workflowInfo().historyLength > MAX_EVENTS;
  }
}

function ignoreFault(error: unknown): undefined {
  if (!(error instanceof ActivityFailure)) throw error;
}
