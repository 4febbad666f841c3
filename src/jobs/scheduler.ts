/** Decides which rows of a batch start next, and when it is over. Their money and slots are the ledger's. */
import type { RunError } from '../common/errors.js';
import type { Outlook } from '../log/route.js';
import { addTally, type Tally } from '../log/tally.js';
import type { BatchInput, BatchMemo, Carried, Launch, NumberedPage, Row, RowsRead } from './batch.js';
import { countItems } from './batch.js';
import { type Census, takeCensus } from './census.js';
import { type Failures, findCommonFault, noteEnd } from './failures.js';
import { Ledger } from './ledger.js';
import type { Collected } from './message-batch.js';
import { Pool } from './pool.js';
import { addRun, project, type Sample } from './projection.js';
import { hasEnded, type Report, toSeq } from './protocol.js';
import type { Queue } from './queue.js';
import { Rows, stopClock } from './rows.js';
import { admit, trialsEndAt } from './trial.js';

/** The ledger holds each of these runs in its state, so no further row starts past this many. */
const MAX_BATCHED = 10_000;

export class Scheduler {
  readonly ledger: Ledger;
  readonly pool: Pool;
  readonly queue: Queue;
  stopped: RunError | undefined;
  isCancelled = false;
  /** Hears of each row that fails. */
  onFailure: ((run: string, error: RunError) => void) | undefined;
  isEncrypted: boolean;
  readonly #rows: Rows;
  readonly #launchedAt: number;
  /** A report with a lower number was made before this execution began. */
  readonly #firstSeq: number;
  #resumedAt: number | undefined;
  #failures: Failures;
  #sample: Sample | undefined;
  #seen: Tally;
  /** A census goes through all open rows, so it is kept until the ledger or the rows change. */
  #counted: { key: string; census: Census } | undefined;

  constructor(
    private readonly input: BatchInput,
    now: number,
  ) {
    const { carried } = input;
    this.ledger = new Ledger(input, carried?.ledger);
    this.pool = new Pool(this.ledger, carried?.pool);
    this.#rows = new Rows(input, this.ledger);
    this.queue = this.#rows.queue;
    this.stopped = (carried ?? input.lendsOnly)?.stopped;
    this.isEncrypted = carried?.sealed ?? false;
    this.#launchedAt = carried?.launchedAt ?? now;
    this.#firstSeq = toSeq(now);
    this.#resumedAt = carried?.resumedAt;
    this.#failures = carried?.failures ?? {};
    this.#sample = (carried ?? input).sample;
    this.#seen = (carried ?? input).seen ?? {};
  }

  add(read: RowsRead, asked: NumberedPage[]): void {
    this.#rows.add(read, asked);
    this.#counted = undefined;
    this.isEncrypted = read.sealed;
  }

  /** `spentBefore` is the total of the launch before. */
  countEarlier(spentBefore = 0): void {
    this.#rows.countEarlier(spentBefore);
    this.#counted = undefined;
  }

  take(report: Report, now: number): void {
    const top = report.parent?.top ?? report.run;
    if (!this.#rows.hasAccount(top)) {
      // It may be a late report of a row that has been forgotten, whose cost would then count twice.
      if (report.seq < this.#firstSeq && !hasEnded(report)) return this.ledger.rollCall(top);
      if (!report.parent) this.#rows.adopt(report);
    }
    const family = this.ledger.families.get(top);
    const hadEnded = !!family && hasEnded(family);
    if (!this.#rows.book(report, now)) return;
    this.#seen = addTally(this.#seen, report.seen);
    const row = this.#rows.started.get(report.run);
    // Temporal may tell of one end twice, under two numbers. That must not undo a resume, or count as two failures.
    if (!row || (hadEnded && hasEnded(report))) return;
    row.isRequeued = undefined;
    if (report.isMissing && !this.#startsRuns) this.#rows.putBack(row);
    else if (hasEnded(report)) this.#takeEnd(row, report, now);
  }

  #takeEnd(row: Row, end: Report, now: number): void {
    const ms = stopClock(row, now);
    if (end.status === 'completed' && ms > 0) this.#sample = addRun(this.#sample, { usd: end.spent.usd, ms });
    // It had failed before the latest resume, of which the batch heard first.
    if (end.status !== 'completed' && end.seq < toSeq(this.#resumedAt ?? 0)) return void (row.isRequeued = true);
    if (end.error) this.onFailure?.(end.run, end.error);
    const stop = noteEnd(this.#failures, end, this.input.labels);
    this.stopped ??= stop;
  }

  collect(collected: Collected): void {
    if (this.pool.collect(collected)) this.#seen = addTally(this.#seen, { savedUsd: collected.savedUsd ?? 0 });
  }

  /** Lets the runs that failed or were cancelled go on. */
  requeue(now: number): void {
    this.#resumedAt = now;
    this.#rows.requeue();
    this.#counted = undefined;
    this.stopped = undefined;
    this.#failures = {};
  }

  get #startsRuns(): boolean {
    return !this.stopped && !this.isCancelled && !this.input.lendsOnly;
  }

  get #census(): Census {
    const key = `${this.ledger.version} ${this.#startsRuns}`;
    if (this.#counted?.key !== key) this.#counted = { key, census: takeCensus(this.#rows, this.#startsRuns) };
    return this.#counted.census;
  }

  /** Whether the rows at hand are too few to fill every slot, and a page has more. */
  get needsRows(): boolean {
    return this.#startsRuns && this.queue.unreadPages.length > 0 && this.queue.rows.length < this.input.concurrency;
  }

  /** Starts rows in the slots that the open runs have left. With a deadline, a few may go ahead of the others. */
  launch(now: number): Launch[] {
    this.#rows.timeSlots(now);
    const { counts, total, batched, trialsOpen, requeued } = this.#census;
    this.stopped ??= findCommonFault(this.#failures, counts) ?? this.#findLackOfMoney(counts.queued);
    if (!this.#startsRuns) return [];

    const job = { rows: total, started: total - counts.queued, trialsOpen, deadline: this.input.deadline };
    const { count, trial } = admit({ ...job, launchedAt: this.#launchedAt, now });
    const launches: Launch[] = [];
    while (launches.length < Math.min(count, MAX_BATCHED - batched)) {
      const row = requeued[launches.length] ?? this.queue.rows[0];
      const grant = row && this.ledger.admit(row.id, now);
      if (!row || !grant) break;
      const { id, page, isRequeued, isUnheard } = row;
      if (!isRequeued) this.queue.rows.shift();
      this.#rows.started.set(id, { id, page, trial, isUnheard, since: now });
      launches.push({ id, page, isRequeued, trial, ...grant });
    }
    return launches;
  }

  /** A budget that the last row has used up to its end has stopped nothing. */
  #findLackOfMoney(queued: number): RunError | undefined {
    const { refusal } = this.ledger;
    const isWanted = this.#failures.lackedMoney || (this.#startsRuns && queued > 0);
    return refusal && isWanted ? { type: 'BudgetExceeded', message: refusal } : undefined;
  }

  trialOf(run: string): Row['trial'] {
    return this.#rows.started.get(run)?.trial;
  }

  /** When the rows that wait for the trials start without them, or else the deadline, if that is still to come. */
  wakeAt(now: number): number {
    const { deadline = Infinity } = this.input;
    return [trialsEndAt(this.#launchedAt, deadline), deadline].find((at) => at > now) ?? Infinity;
  }

  /** What the rows' planners are told of the batch. */
  outlook(job: string, now: number): Outlook {
    const { deadline, concurrency } = this.input;
    const { counts, total, batched } = this.#census;
    const { queued, running, waiting } = counts;
    const unfinished = queued + running + waiting;
    const hasRoomForAll = unfinished <= MAX_BATCHED && !this.pool.lacksMoney;
    const rows = { rows: total, unfinished, waiting, batched: hasRoomForAll ? batched : undefined };
    return { job, deadline, seen: this.#seen, ...rows, concurrency, at: now };
  }

  /** A batch that has stopped does not stay for runs that wait for a person. They open it again when they go on. */
  isDone(): boolean {
    const { counts, isBusy } = this.#census;
    if (isBusy || this.pool.hasAnyOut) return false;
    return !this.#startsRuns || counts.waiting + counts.queued === 0;
  }

  memo(now: number): BatchMemo {
    const { format, agent, labels, usd: limit, deadline, lendsOnly, first = Infinity, concurrency } = this.input;
    const { counts, batched, endedUsd, interrupted } = this.#census;
    const { usd } = this.ledger;
    const sample = this.#sample;
    const later = Math.max(0, countItems(this.input) - first);
    const unhindered = later + counts.queued + counts.running;
    const unfinished = unhindered + counts.waiting;
    const rest = { unfinished, unhindered, endedUsd, usd, concurrency };
    const isLate = lendsOnly ? lendsOnly.missedDeadline : now > (deadline ?? Infinity);
    return {
      format,
      agent,
      labels,
      counts,
      usd,
      limit,
      deadline,
      sample,
      seen: this.#seen,
      stopped: this.stopped,
      later: later || undefined,
      batched: batched || undefined,
      interrupted: interrupted || undefined,
      projection: sample && unfinished > 0 ? project(sample, rest) : undefined,
      missedDeadline: isLate || undefined,
      wasCancelled: this.isCancelled || lendsOnly?.wasCancelled || undefined,
      tracked: this.pool.tracked.length > 0 ? this.pool.tracked : undefined,
    };
  }

  save(): Carried {
    // This has the ledger forget the rows that have completed, so it comes first.
    const rows = this.#rows.save();
    return {
      ...rows,
      ledger: this.ledger.save(),
      pool: this.pool.save(),
      failures: this.#failures,
      sample: this.#sample,
      seen: this.#seen,
      launchedAt: this.#launchedAt,
      resumedAt: this.#resumedAt,
      sealed: this.isEncrypted,
      stopped: this.stopped,
    };
  }
}
