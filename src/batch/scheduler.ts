import type { RunError } from '../common/errors.js';
import { dollars } from '../log/prices.js';
import type { Outlook } from '../log/route.js';
import { addTally, type Tally } from '../log/tally.js';
import type { BatchInput, BatchMemo, BatchRunStatus, Carried, Row, RunUpdate } from './protocol.js';
import { Rows } from './rows.js';
import { admit, trialsEndAt } from './trial.js';

/** After one of these errors, every other run would fail in the same way. */
const STOPS_THE_BATCH = /^(Authentication|Billing|UnknownAgent|InvalidAgent)$/;
/** A batch also stops after this many refused requests or contexts without a success, or this many outages in a row. */
const MAX_FAILURES_ALIKE = 25;
/** The batch holds each of these runs in its state, so no further row starts past this many. */
const MAX_BATCHED = 10_000;

interface Grant {
  row: Row;
  /** An open run is told the answer. Any other is started with it. */
  isOpen: boolean;
  answer: { usd: number } | { refused: string };
}

/** Decides which runs of a batch have a slot, and how much of the budget each holds. */
export class Scheduler {
  stopped: RunError | undefined;
  isEncrypted: boolean;
  hasChanged = false;
  readonly rows: Rows;
  #outages = 0;
  #seen: Tally;
  readonly #launchedAt: number;
  readonly #input: BatchInput;

  constructor(input: BatchInput) {
    const { carried } = (this.#input = input);
    this.rows = new Rows(input);
    this.stopped = carried ? carried.stopped : input.lendsOnly?.stopped;
    this.#seen = carried?.seen ?? input.seen ?? {};
    this.#launchedAt = carried?.launchedAt ?? Date.now();
    this.isEncrypted = carried?.sealed ?? false;
  }

  /** False if it has no such run. */
  update(update: RunUpdate): boolean {
    if (!this.rows.update(update)) return false;
    const { id, status, error } = update;
    this.hasChanged = true;
    this.#seen = addTally(this.#seen, update.seen);
    if (error || status === 'completed') this.#outages = error?.type === 'Unavailable' ? this.#outages + 1 : 0;
    if (error && this.#wouldFailAll(error)) {
      this.stopped ??= { type: error.type, message: `The batch stopped at the run ${id}. ${error.message}` };
    }
    return true;
  }

  /** At a launch: an open run holds nothing from an earlier one, and on resume an unfinished run is queued again. */
  reopen(): void {
    const { resume, spentBefore = 0 } = this.#input;
    this.rows.countSpentBefore(spentBefore);
    for (const row of this.rows.with('running')) this.rows.change(row, { status: 'asking' });
    if (resume) this.requeue();
  }

  requeue(): void {
    for (const row of this.rows.with('failed', 'cancelled'))
      this.rows.change(row, { status: 'queued', isRequeued: true });
    this.stopped = undefined;
    this.hasChanged = true;
  }

  /** The runs that ask for a slot. From now on they count as answered. */
  takeAsking(most = Infinity): string[] {
    const rows = this.rows.with('asking').slice(0, most);
    for (const row of rows) this.rows.change(row, { status: 'running' });
    return rows.map(({ id }) => id);
  }

  markCancelled(ids: string[]): void {
    for (const id of ids) this.update({ id, status: 'cancelled', usd: 0 });
  }

  /** Whether the rows at hand are too few to fill every slot, and a page has more. */
  get needsRows(): boolean {
    return (
      this.#startsRuns &&
      this.rows.unreadPages.length > 0 &&
      this.rows.census.groups.queued.length < this.#input.concurrency
    );
  }

  /** Fills the free slots, open runs first. Each takes an equal part of the money that no other run holds. */
  fillSlots(): Grant[] {
    this.hasChanged = false;
    const { count, trial } = this.#admit();
    const { groups, heldUsd } = this.rows.census;
    const wanting = groups.asking.concat(groups.queued.slice(0, count));
    const unheld = this.#input.usd - heldUsd;
    const free = Math.max(0, this.#input.concurrency - groups.running.length);
    if (unheld > 1e-9) return this.#grant(wanting.slice(0, free), unheld, trial);
    return groups.running.length + groups.batched.length === 0 && wanting.length > 0 ? this.#refuse() : [];
  }

  /** How many rows may start now. With a deadline, the first few may go ahead so that the others learn from them. */
  #admit(): ReturnType<typeof admit> {
    const { deadline } = this.#input;
    if (!this.#startsRuns || !deadline) return { count: this.#startsRuns ? Infinity : 0 };
    const { rows } = this.outlook('');
    const { groups, batchedTrials } = this.rows.census;
    const trialsOpen = groups.running.concat(groups.asking).filter(({ trial }) => trial).length + batchedTrials;
    const started = rows - this.rows.counts.queued;
    const { count, trial } = admit({
      rows,
      started,
      trialsOpen,
      launchedAt: this.#launchedAt,
      deadline,
      now: Date.now(),
    });
    return { count: Math.max(0, Math.min(count, MAX_BATCHED - groups.batched.length)), trial };
  }

  /** When the rows that wait for the trials start without them, if that is still to come. */
  get trialsEndAt(): number {
    const at = trialsEndAt(this.#launchedAt, this.#input.deadline ?? Infinity);
    return at > Date.now() ? Math.ceil(at) : Infinity;
  }

  outlook(job: string): Outlook {
    const { deadline, concurrency } = this.#input;
    const { counts } = this.rows;
    const rows = Object.values(counts).reduce((sum, runs) => sum + runs);
    const unfinished = counts.queued + counts.running + counts.waiting;
    const { groups, batchedUsd, usd } = this.rows.census;
    const meanHeld = batchedUsd / Math.max(1, groups.batched.length);
    const unspent = this.#input.usd - usd;
    const hasRoomForAll = unfinished <= MAX_BATCHED && unfinished * meanHeld < unspent;
    return {
      job,
      deadline,
      seen: this.#seen,
      rows,
      unfinished,
      waiting: counts.waiting,
      batched: hasRoomForAll ? groups.batched.length : undefined,
      concurrency,
      at: Date.now(),
    };
  }

  #grant(rows: Row[], unheld: number, trial: Row['trial']): Grant[] {
    // Half stays back, for runs that come later.
    const part = Math.max(unheld / (2 * this.#input.concurrency), Math.min(unheld / rows.length, 1e-6));
    return rows.map((row) => {
      const isOpen = row.status === 'asking';
      const allowed = row.usd + part;
      this.rows.change(row, { status: 'running', allowed, since: Date.now(), ...(!isOpen && { trial }) });
      return { row, isOpen, answer: { usd: allowed } };
    });
  }

  #refuse(): Grant[] {
    const message = `The batch has spent ${dollars(this.memo().usd)} of its budget of ${dollars(this.#input.usd)}. Raise it with --max-usd.`;
    this.stopped ??= { type: 'BudgetExceeded', message };
    return this.rows.with('asking').map((row) => {
      this.rows.change(row, { status: 'running' });
      return { row, isOpen: true, answer: { refused: message } };
    });
  }

  get #startsRuns(): boolean {
    return !this.stopped && !this.#input.lendsOnly;
  }

  /** A batch that has stopped does not stay for runs that wait for a person. They open it again when they go on. */
  get isDone(): boolean {
    const { running, waiting, queued } = this.rows.counts;
    return running + (this.#startsRuns ? waiting + queued : 0) === 0;
  }

  ids(...statuses: BatchRunStatus[]): string[] {
    return this.rows.with(...statuses).map(({ id }) => id);
  }

  memo(): BatchMemo {
    const { agent, labels, usd: limit, deadline, lendsOnly } = this.#input;
    const batched = this.rows.census.groups.batched.length || undefined;
    const missedDeadline = (!lendsOnly && Date.now() > (deadline ?? Infinity)) || undefined;
    const timing = { batched, deadline, missedDeadline };
    return { agent, labels, ...this.rows.progress(), limit, ...timing, seen: this.#seen, stopped: this.stopped };
  }

  snapshot(): Carried {
    const learned = { seen: this.#seen, launchedAt: this.#launchedAt };
    return { ...this.rows.snapshot(), ...learned, sealed: this.isEncrypted, stopped: this.stopped };
  }

  #wouldFailAll({ type }: RunError): boolean {
    const { completed, waiting, failed } = this.rows.counts;
    const nothingWorks = completed + waiting === 0 && failed >= MAX_FAILURES_ALIKE;
    const isRefused = type === 'BadRequest' || type === 'InvalidInput';
    return STOPS_THE_BATCH.test(type) || (isRefused && nothingWorks) || this.#outages >= MAX_FAILURES_ALIKE;
  }
}
