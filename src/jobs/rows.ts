/** Keeps each row of a batch in exactly one place: in the queue, among the started ones, or in a count of the forgotten. */
import type { BatchInput, Carried, NumberedPage, Row, RowsRead } from './batch.js';
import type { Ledger } from './ledger.js';
import { hasEnded, type Report } from './protocol.js';
import { Queue } from './queue.js';

export class Rows {
  readonly queue: Queue;
  /** By id. Each has a family in the ledger. */
  readonly started: Map<string, Row>;
  /** Rows that have completed are forgotten at each continue-as-new, so that the state stays small. */
  readonly forgotten: Carried['forgotten'];
  /** What `countEarlier` has found in no run's totals. */
  #unplacedUsd: number;

  constructor(
    input: BatchInput,
    readonly ledger: Ledger,
  ) {
    this.queue = new Queue(input);
    this.started = new Map(input.carried?.rows.map((row) => [row.id, row]));
    this.forgotten = input.carried?.forgotten ?? { count: 0, interrupted: 0 };
    this.#unplacedUsd = input.carried?.unplacedUsd ?? 0;
  }

  hasAccount(run: string): boolean {
    return !!this.ledger.families.get(run)?.find(run);
  }

  /** Takes in what was read of the `asked` pages, or of the rows in the input. A run that is open must report anew. */
  add({ queued, runs, completed, unread }: RowsRead, asked: NumberedPage[]): void {
    const unstarted: Row[] = [];
    for (const row of queued) {
      // Its run reported before its page was read.
      if (this.hasAccount(row.id)) this.started.set(row.id, row);
      else unstarted.push(row);
    }
    this.queue.add(unstarted, asked, unread);
    for (const report of runs) {
      // A run that failed has told all that it spent. One that is open, or was terminated, may not have.
      this.started.set(report.run, { id: report.run, ...(report.status !== 'failed' && { isUnheard: true }) });
      this.ledger.change(report.run, (family) => family.take(report));
      if (!hasEnded(report)) this.ledger.rollCall(report.run);
    }
    this.forgotten.count += completed.count;
    this.forgotten.interrupted += completed.interrupted;
    this.ledger.spentElsewhere += completed.usd;
  }

  /** The launch before may have counted more than the rows show: rows that this one lacks, or open sub-agents. */
  countEarlier(spentBefore: number): void {
    this.#unplacedUsd = Math.max(0, spentBefore - this.ledger.usd);
    this.ledger.spentElsewhere += this.#unplacedUsd;
  }

  /** Passes a report to the ledger. False if it is no news. */
  book(report: Report, now: number): boolean {
    const { ledger } = this;
    const row = this.started.get(report.parent?.top ?? report.run);
    const before = ledger.usd;
    // This launch has read the run's totals and resumed it, so all that its report adds to them is new.
    const isResumed = ledger.families.get(report.run)?.find(report.run)?.isLaunch;
    if (!ledger.take(report, now)) return false;
    if (!row?.isUnheard) return true;
    // Whatever else comes to light here was spent earlier, and would count twice.
    const placedUsd = isResumed ? 0 : Math.min(this.#unplacedUsd, Math.max(0, ledger.usd - before));
    this.#unplacedUsd -= placedUsd;
    ledger.spentElsewhere -= placedUsd;
    if (ledger.families.get(row.id)?.knowsAllRuns) row.isUnheard = undefined;
    return true;
  }

  /** Finds the row of a run that reports and has no account, as after a message to a row that had completed. */
  adopt({ run, spent, hasAnswered, isInterrupted }: Report): void {
    if (this.queue.remove(run)) {
      this.started.set(run, { id: run });
      return;
    }
    // Its cost so far moves back to its account, or it would count twice.
    this.ledger.spentElsewhere -= Math.min(spent.usd, this.ledger.spentElsewhere);
    // Any other run belongs to an earlier launch, and is no row of this one.
    if (!hasAnswered || this.forgotten.count === 0) return;
    this.started.set(run, { id: run });
    this.forgotten.count--;
    if (isInterrupted && this.forgotten.interrupted > 0) this.forgotten.interrupted--;
  }

  /** For a row whose launch was cut off before it had a run. */
  putBack({ id, page }: Row): void {
    this.#forget(id);
    this.queue.rows.unshift({ id, page });
  }

  /** Marks the rows that failed or were cancelled, so that they are launched again. */
  requeue(): void {
    for (const row of this.started.values()) {
      const status = this.ledger.families.get(row.id)?.status;
      if (status === 'failed' || status === 'cancelled') row.isRequeued = true;
    }
  }

  /** Notes which rows have got or lost a slot. */
  timeSlots(now: number): void {
    for (const row of this.started.values()) {
      const hasSlot = !!this.ledger.families.get(row.id)?.isWorking;
      if (hasSlot) row.since ??= now;
      else stopClock(row, now);
    }
  }

  save(): Pick<Carried, 'queue' | 'unread' | 'rows' | 'forgotten' | 'unplacedUsd'> {
    for (const family of this.ledger.families.values()) {
      if (family.status !== 'completed') continue;
      if (this.started.has(family.top)) {
        this.forgotten.count++;
        if (family.isInterrupted) this.forgotten.interrupted++;
      }
      this.#forget(family.top);
    }
    const rows = [...this.started.values()];
    return { ...this.queue.save(), rows, forgotten: this.forgotten, unplacedUsd: this.#unplacedUsd };
  }

  #forget(id: string): void {
    this.ledger.forget(id);
    this.started.delete(id);
  }
}

/** Gives the time for which the row has had a slot. */
export function stopClock(row: Row, now: number): number {
  if (row.since !== undefined) {
    row.ms = (row.ms ?? 0) + now - row.since;
    row.since = undefined;
  }
  return row.ms ?? 0;
}
