import type { RunError } from '../common/errors.js';
import { dollars } from '../log/prices.js';
import type { Allowance, BatchInput, BatchItem, BatchMemo, BatchRun, BatchRunStatus, RunUpdate } from './protocol.js';

/** After one of these errors, every other run would fail in the same way. */
const STOPS_THE_BATCH = /^(Authentication|Billing|UnknownAgent|InvalidAgent)$/;
/** A batch also stops after this many refused requests without a success, or this many outages in a row. */
const MAX_FAILURES_ALIKE = 25;

interface Grant {
  item: BatchItem;
  /** An open run is told the answer. Any other is started with it. */
  isOpen: boolean;
  answer: Allowance;
}

/** Decides which runs of a batch have a slot, and how much of the budget each holds. */
export class Scheduler {
  stopped: RunError | undefined;
  isEncrypted: boolean;
  hasChanged = false;
  #outages = 0;
  #spentElsewhere: number;
  readonly #input: BatchInput;
  readonly #rows: { item: BatchItem; run: BatchRun }[];
  readonly #indexes: Map<string, number>;

  constructor(input: BatchInput) {
    const { items, carried } = input;
    this.#input = input;
    this.#rows = items.map((item, index) => ({
      item,
      run: carried?.members[index] ?? { status: 'queued', usd: 0 },
    }));
    this.#indexes = new Map(items.map(({ id }, index) => [id, index]));
    this.#spentElsewhere = carried?.spentElsewhere ?? 0;
    this.stopped = carried ? carried.stopped : input.lendsOnly?.stopped;
    this.isEncrypted = carried?.sealed ?? false;
  }

  /** False if it has no such run. */
  update({ id, status, usd, error }: RunUpdate): boolean {
    const row = this.#rows[this.#indexes.get(id) ?? -1];
    if (!row) return false;
    row.run = { status, usd: Math.max(usd, row.run.usd) };
    this.hasChanged = true;
    if (error || status === 'completed') this.#outages = error?.type === 'Unavailable' ? this.#outages + 1 : 0;
    if (error && this.#wouldFailAll(error)) {
      this.stopped ??= { type: error.type, message: `The batch stopped at the run ${id}. ${error.message}` };
    }
    return true;
  }

  /** At a launch: an open run holds nothing from an earlier one, and on resume an unfinished run is queued again. */
  reopen(): void {
    const { resume, spentBefore = 0 } = this.#input;
    this.#spentElsewhere = Math.max(0, spentBefore - this.#total(({ usd }) => usd));
    for (const { run } of this.#with('running')) run.status = 'asking';
    if (resume) this.requeue();
  }

  requeue(): void {
    for (const { run } of this.#with('failed', 'cancelled')) run.status = 'queued';
    this.stopped = undefined;
    this.hasChanged = true;
  }

  markCancelled(ids: string[]): void {
    for (const id of ids) this.update({ id, status: 'cancelled', usd: 0 });
  }

  /** Fills the free slots, open runs first. Each takes an equal part of the money that no other run holds. */
  fillSlots(): Grant[] {
    this.hasChanged = false;
    const wanting = [...this.#with('asking'), ...(this.#startsRuns ? this.#with('queued') : [])];
    const running = this.#with('running').length;
    const unheld = this.#input.usd - this.#total(({ usd, allowed = 0 }) => Math.max(usd, allowed));
    if (unheld > 1e-9) return this.#grant(wanting.slice(0, Math.max(0, this.#input.concurrency - running)), unheld);
    return running === 0 && wanting.length > 0 ? this.#refuse() : [];
  }

  #grant(rows: { item: BatchItem; run: BatchRun }[], unheld: number): Grant[] {
    // Half stays back, for runs that come later.
    const part = Math.max(unheld / (2 * this.#input.concurrency), Math.min(unheld / rows.length, 1e-6));
    return rows.map(({ item, run }) => {
      const isOpen = run.status === 'asking';
      const allowed = run.usd + part;
      Object.assign(run, { status: 'running', allowed });
      return { item, isOpen, answer: { usd: allowed } };
    });
  }

  #refuse(): Grant[] {
    const message = `The batch has spent ${dollars(this.memo().usd)} of its budget of ${dollars(this.#input.usd)}. Raise it with --max-usd.`;
    this.stopped ??= { type: 'BudgetExceeded', message };
    return this.#with('asking').map(({ item, run }) => {
      run.status = 'running';
      return { item, isOpen: true, answer: { refused: message } };
    });
  }

  get #startsRuns(): boolean {
    return !this.stopped && !this.#input.lendsOnly;
  }

  /** A batch that has stopped does not stay for runs that wait for a person. They open it again when they go on. */
  get isDone(): boolean {
    const open = this.#with('running', 'asking', ...(this.#startsRuns ? (['waiting', 'queued'] as const) : []));
    return open.length === 0;
  }

  ids(...statuses: BatchRunStatus[]): string[] {
    return this.#with(...statuses).map(({ item }) => item.id);
  }

  memo(): BatchMemo {
    const counts = { queued: 0, running: 0, waiting: 0, completed: 0, failed: 0, cancelled: 0 };
    for (const { run } of this.#rows) counts[run.status === 'asking' ? 'running' : run.status]++;
    const { agent, labels, usd: limit } = this.#input;
    return { agent, labels, counts, usd: this.#total(({ usd }) => usd), limit, stopped: this.stopped };
  }

  snapshot(): BatchInput['carried'] {
    return {
      members: this.#rows.map(({ run }) => run),
      spentElsewhere: this.#spentElsewhere,
      sealed: this.isEncrypted,
      stopped: this.stopped,
    };
  }

  #with(...statuses: BatchRunStatus[]) {
    return this.#rows.filter(({ run }) => statuses.includes(run.status));
  }

  #total(amount: (run: BatchRun) => number): number {
    return this.#rows.reduce((sum, { run }) => sum + amount(run), this.#spentElsewhere);
  }

  #wouldFailAll({ type }: RunError): boolean {
    const nothingWorks =
      this.#with('completed', 'waiting').length === 0 && this.#with('failed').length >= MAX_FAILURES_ALIKE;
    return STOPS_THE_BATCH.test(type) || (type === 'BadRequest' && nothingWorks) || this.#outages >= MAX_FAILURES_ALIKE;
  }
}
