/** A batch's rows: which to start next, and how all of them stand. Their money and slots are the ledger's. */
import type { RunError } from '../common/errors.js';
import type { Outlook } from '../log/route.js';
import { addTally, type Tally } from '../log/tally.js';
import type { BatchInput, BatchMemo, Carried, Counts, Launch, NumberedPage, Row, RowsRead } from './batch.js';
import { countItems } from './batch.js';
import type { Family } from './family.js';
import { Ledger } from './ledger.js';
import type { Collected } from './message-batch.js';
import { Pool } from './pool.js';
import { addRun, project, type Sample } from './projection.js';
import { hasEnded, type Report } from './protocol.js';
import { Queue } from './queue.js';
import { admit, trialsEndAt } from './trial.js';

/** After one of these errors, every other run would fail in the same way. */
const STOPS_THE_BATCH = /^(Authentication|Billing|UnknownAgent|InvalidAgent)$/;
/** A batch also stops after this many refused requests or contexts without a success, or this many outages in a row. */
const MAX_FAILURES_ALIKE = 25;
/** The ledger holds each of these runs in its state, so no further row starts past this many. */
const MAX_BATCHED = 10_000;

export class Scheduler {
  readonly ledger: Ledger;
  readonly pool: Pool;
  readonly queue: Queue;
  stopped: RunError | undefined;
  isCancelled = false;
  isEncrypted: boolean;
  /** The rows that the ledger knows. */
  readonly #rows: Map<string, Row>;
  /** Those that have completed, and that it has forgotten so as to stay small. */
  readonly #forgotten: Carried['forgotten'];
  readonly #launchedAt: number;
  #sample: Sample | undefined;
  #seen: Tally;
  #outages = 0;
  #wasRefused = false;
  #refusedRequest: RunError | undefined;

  constructor(
    private readonly input: BatchInput,
    now: number,
  ) {
    const { carried } = input;
    this.ledger = new Ledger(input, carried?.ledger);
    this.pool = new Pool(this.ledger, carried?.pool);
    this.queue = new Queue(input);
    this.stopped = (carried ?? input.lendsOnly)?.stopped;
    this.isEncrypted = carried?.sealed ?? false;
    this.#rows = new Map(carried?.rows.map((row) => [row.id, row]));
    this.#forgotten = carried?.forgotten ?? { count: 0, interrupted: 0 };
    this.#launchedAt = carried?.launchedAt ?? now;
    this.#sample = (carried ?? input).sample;
    this.#seen = (carried ?? input).seen ?? {};
  }

  /** Takes in what was read of the `asked` pages, or of the rows in the input. A run that is open must report anew. */
  add({ queued, runs, completed, unread, sealed }: RowsRead, asked: NumberedPage[]): void {
    const isKnown = (row: Row) => this.ledger.families.has(row.id) && this.#rows.set(row.id, row);
    this.queue.add(
      queued.filter((row) => !isKnown(row)),
      asked,
      unread,
    );
    for (const report of runs) {
      this.#rows.set(report.run, { id: report.run });
      this.ledger.take(report);
      if (!hasEnded(report)) this.ledger.rollCall(report.run);
    }
    this.#forgotten.count += completed.count;
    this.#forgotten.interrupted += completed.interrupted;
    this.ledger.spentElsewhere += completed.usd;
    this.isEncrypted = sealed;
  }

  take(report: Report, now: number): void {
    const { run, parent, status, error } = report;
    if (!parent && !this.ledger.families.get(run)?.find(run)) this.#adopt(report);
    if (!this.ledger.take(report)) return;
    this.#seen = addTally(this.#seen, report.seen);
    const row = this.#rows.get(run);
    if (!row || parent) return;
    row.isRequeued = undefined;
    if (report.isMissing && !this.#startsRuns) return this.#putBack(row);
    if (!hasEnded(report)) return;
    const ms = time(row, false, now);
    if (status === 'completed' && ms > 0) this.#sample = addRun(this.#sample, { usd: report.spent.usd, ms });
    if (error || status === 'completed') this.#outages = error?.type === 'Unavailable' ? this.#outages + 1 : 0;
    if (!error) return;
    this.#wasRefused ||= error.type === 'BudgetExceeded';
    const stop = { type: error.type, message: `The batch stopped at the run ${run}. ${error.message}` };
    if (STOPS_THE_BATCH.test(error.type) || this.#outages >= MAX_FAILURES_ALIKE) this.stopped ??= stop;
    if (error.type === 'BadRequest' || error.type === 'InvalidInput') this.#refusedRequest = stop;
  }

  /** A run that goes on after it was forgotten, or whose row the batch has lost. Its cost so far is counted already. */
  #adopt({ run, spent, hasAnswered, isInterrupted }: Report): void {
    if (this.queue.remove(run)) return void this.#rows.set(run, { id: run });
    this.ledger.spentElsewhere -= Math.min(spent.usd, this.ledger.spentElsewhere);
    if (!hasAnswered || this.#forgotten.count === 0) return;
    this.#rows.set(run, { id: run });
    this.#forgotten.count--;
    if (isInterrupted && this.#forgotten.interrupted > 0) this.#forgotten.interrupted--;
  }

  /** Its launch was cut off. */
  #putBack({ id, page }: Row): void {
    this.#forget(id);
    this.queue.rows.unshift({ id, page });
  }

  #forget(id: string): void {
    this.ledger.forget(id);
    this.#rows.delete(id);
  }

  collect(collected: Collected): void {
    if (this.pool.collect(collected)) this.#seen = addTally(this.#seen, { savedUsd: collected.savedUsd ?? 0 });
  }

  /** Lets the runs that failed or were cancelled go on. They count as they are, until they do. */
  requeue(): void {
    for (const row of this.#rows.values()) {
      const status = this.ledger.families.get(row.id)?.status;
      if (status === 'failed' || status === 'cancelled') row.isRequeued = true;
    }
    this.stopped = this.#refusedRequest = undefined;
    this.#outages = 0;
  }

  get #startsRuns(): boolean {
    return !this.stopped && !this.isCancelled && !this.input.lendsOnly;
  }

  /** Whether the rows at hand are too few to fill every slot, and a page has more. */
  get needsRows(): boolean {
    return this.#startsRuns && this.queue.unreadPages.length > 0 && this.queue.rows.length < this.input.concurrency;
  }

  /** Starts rows in the slots that the open runs have left. With a deadline, a few may go ahead of the others. */
  launch(now: number): Launch[] {
    const { counts, batched, trialsOpen, requeued } = this.#takeCensus(now);
    if (counts.completed + counts.waiting === 0 && counts.failed >= MAX_FAILURES_ALIKE)
      this.stopped ??= this.#refusedRequest;
    const { refusal } = this.ledger;
    if (refusal && (this.#wasRefused || (this.#startsRuns && counts.queued > 0)))
      this.stopped ??= { type: 'BudgetExceeded', message: refusal };
    if (!this.#startsRuns) return [];
    const rows = sum(counts);
    const job = { rows, started: rows - counts.queued, trialsOpen, launchedAt: this.#launchedAt, now };
    const { count, trial } = admit({ ...job, deadline: this.input.deadline });
    const launches: Launch[] = [];
    while (launches.length < Math.min(count, MAX_BATCHED - batched)) {
      const row = requeued.shift() ?? this.queue.rows[0];
      const grant = row && this.ledger.admit(row.id, now);
      if (!row || !grant) break;
      if (!row.isRequeued) this.queue.rows.shift();
      launches.push({ id: row.id, page: row.page, isRequeued: row.isRequeued, ...grant, trial });
      this.#rows.set(row.id, { id: row.id, page: row.page, trial, since: now });
    }
    return launches;
  }

  trialOf(run: string): Row['trial'] {
    return this.#rows.get(run)?.trial;
  }

  /** When the rows that wait for the trials start without them, if that is still to come. */
  wakeAt(now: number): number {
    const at = trialsEndAt(this.#launchedAt, this.input.deadline ?? Infinity);
    return at > now ? at : Infinity;
  }

  #takeCensus(now: number) {
    const counts: Counts = {
      queued: this.queue.length,
      running: 0,
      waiting: 0,
      completed: this.#forgotten.count,
      failed: 0,
      cancelled: 0,
    };
    const census = {
      counts,
      batched: 0,
      trialsOpen: 0,
      endedUsd: this.ledger.spentElsewhere,
      interrupted: this.#forgotten.interrupted,
      requeued: [] as Row[],
      isBusy: false,
    };
    for (const family of this.ledger.families.values()) {
      const [row, top, { status }] = [this.#rows.get(family.top), family.find(family.top), family];
      census.isBusy ||= status === 'running' || status === 'batched';
      if (!row || !top) continue;
      if (row.isRequeued && this.#startsRuns) census.requeued.push(row);
      counts[row.isRequeued && this.#startsRuns ? 'queued' : status === 'batched' ? 'running' : status]++;
      if (status === 'batched') census.batched++;
      if (top.isInterrupted) census.interrupted++;
      if (hasEnded(top)) census.endedUsd += top.spent.usd;
      else time(row, family.isWorking, now);
      if (row.trial && isOpenTrial(family)) census.trialsOpen++;
    }
    return census;
  }

  outlook(job: string, now: number): Outlook {
    const { deadline, concurrency } = this.input;
    const { counts, batched } = this.#takeCensus(now);
    const { queued, running, waiting } = counts;
    const unfinished = queued + running + waiting;
    const hasRoomForAll = unfinished <= MAX_BATCHED && !this.pool.lacksMoney;
    const rows = { rows: sum(counts), unfinished, waiting, batched: hasRoomForAll ? batched : undefined };
    return { job, deadline, seen: this.#seen, ...rows, concurrency, at: now };
  }

  /** A batch that has stopped does not stay for runs that wait for a person. They open it again when they go on. */
  isDone(now: number): boolean {
    const { counts, isBusy } = this.#takeCensus(now);
    return !isBusy && !this.pool.hasAnyOut && (!this.#startsRuns || counts.waiting + counts.queued === 0);
  }

  memo(now: number): BatchMemo {
    const { format, agent, labels, usd: limit, deadline, lendsOnly, first = Infinity, concurrency } = this.input;
    const { counts, batched, endedUsd, interrupted } = this.#takeCensus(now);
    const [{ usd }, sample] = [this.ledger, this.#sample];
    const later = Math.max(0, countItems(this.input) - first);
    const unhindered = later + counts.queued + counts.running;
    const unfinished = unhindered + counts.waiting;
    const rest = { unfinished, unhindered, endedUsd, usd, concurrency };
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
      missedDeadline: (lendsOnly ? lendsOnly.missedDeadline : now > (deadline ?? Infinity)) || undefined,
      wasCancelled: this.isCancelled || lendsOnly?.wasCancelled || undefined,
      tracked: this.pool.tracked.length > 0 ? this.pool.tracked : undefined,
    };
  }

  save(): Carried {
    for (const family of this.ledger.families.values()) {
      if (family.status !== 'completed' || family.requests.length > 0) continue;
      this.#forgotten.count += Number(this.#rows.has(family.top));
      this.#forgotten.interrupted += Number(this.#rows.has(family.top) && !!family.find(family.top)?.isInterrupted);
      this.#forget(family.top);
    }
    return {
      ...this.queue.save(),
      ledger: this.ledger.save(),
      pool: this.pool.save(),
      rows: [...this.#rows.values()],
      forgotten: this.#forgotten,
      sample: this.#sample,
      seen: this.#seen,
      launchedAt: this.#launchedAt,
      sealed: this.isEncrypted,
      stopped: this.stopped,
    };
  }
}

const sum = (counts: Counts) => Object.values(counts).reduce((all, rows) => all + rows);

/** Counts the time for which a row has had a slot, and gives that. */
function time(row: Row, hasSlot: boolean, now: number): number {
  if (row.since !== undefined) row.ms = (row.ms ?? 0) + now - row.since;
  row.since = hasSlot ? now : undefined;
  return row.ms ?? 0;
}

/** The other rows wait for what it shows. */
const isOpenTrial = ({ status, requests }: Family) =>
  status === 'running' || (status === 'batched' && requests.some(({ isTrial }) => isTrial));
