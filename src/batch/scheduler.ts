import type { RunError } from '../common/errors.js';
import { dollars } from '../log/prices.js';
import type { Signals } from '../log/protocol.js';
import type { BatchInput, BatchItem, BatchMemo, Member, MemberNews, MemberStatus } from './protocol.js';

/** Every other run would fail in the same way. */
const STOPS_THE_BATCH = /^(Authentication|Billing|UnknownAgent|InvalidAgent)$/;
/** So would they after this many refused requests and no success, or this many runs in a row that met an outage. */
const MAX_FAILURES_ALIKE = 25;

interface Turn {
  item: BatchItem;
  /** An open run is told the answer. Any other is started with it. */
  isOpen: boolean;
  answer: Signals['allowance'];
}

/** A batch's books: which run has a turn, and how much of the budget each holds. */
export class Scheduler {
  stopped: RunError | undefined;
  sealed: boolean;
  hasNews = false;
  #outages = 0;
  #spentElsewhere: number;
  readonly #input: BatchInput;
  readonly #rows: { item: BatchItem; member: Member }[];

  constructor(input: BatchInput) {
    const { items, carried } = input;
    this.#input = input;
    this.#rows = items.map((item, index) => ({
      item,
      member: carried?.members[index] ?? { status: 'queued', usd: 0 },
    }));
    this.#spentElsewhere = carried?.spentElsewhere ?? 0;
    this.stopped = carried ? carried.stopped : input.lendsOnly?.stopped;
    this.sealed = carried?.sealed ?? false;
  }

  /** False if it has no such run. */
  hear({ id, status, usd, error }: MemberNews): boolean {
    const row = this.#rows.find(({ item }) => item.id === id);
    if (!row) return false;
    row.member = { status, usd: Math.max(usd, row.member.usd) };
    this.hasNews = true;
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
    for (const { member } of this.#with('running')) member.status = 'asking';
    if (resume) this.requeue();
  }

  requeue(): void {
    for (const { member } of this.#with('failed', 'cancelled')) member.status = 'queued';
    this.stopped = undefined;
    this.hasNews = true;
  }

  markCancelled(ids: string[]): void {
    for (const id of ids) this.hear({ id, status: 'cancelled', usd: 0 });
  }

  /** Fills the free places, open runs first. Each takes an equal part of the money that no other run holds. */
  takeTurns(): Turn[] {
    this.hasNews = false;
    const wanting = [...this.#with('asking'), ...(this.#startsRuns ? this.#with('queued') : [])];
    const running = this.#with('running').length;
    const unheld = this.#input.usd - this.#total(({ usd, allowed = 0 }) => Math.max(usd, allowed));
    if (unheld > 1e-9) return this.#grant(wanting.slice(0, Math.max(0, this.#input.concurrency - running)), unheld);
    return running === 0 && wanting.length > 0 ? this.#refuse() : [];
  }

  #grant(rows: { item: BatchItem; member: Member }[], unheld: number): Turn[] {
    // Half stays back, for runs that come later.
    const part = Math.max(unheld / (2 * this.#input.concurrency), Math.min(unheld / rows.length, 1e-6));
    return rows.map(({ item, member }) => {
      const isOpen = member.status === 'asking';
      const allowed = member.usd + part;
      Object.assign(member, { status: 'running', allowed });
      return { item, isOpen, answer: { usd: allowed } };
    });
  }

  #refuse(): Turn[] {
    const message = `The batch has spent ${dollars(this.memo().usd)} of its budget of ${dollars(this.#input.usd)}. Raise it with --max-usd.`;
    this.stopped ??= { type: 'BudgetExceeded', message };
    return this.#with('asking').map(({ item, member }) => {
      member.status = 'running';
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

  ids(...statuses: MemberStatus[]): string[] {
    return this.#with(...statuses).map(({ item }) => item.id);
  }

  memo(): BatchMemo {
    const counts = { queued: 0, running: 0, waiting: 0, completed: 0, failed: 0, cancelled: 0 };
    for (const { member } of this.#rows) counts[member.status === 'asking' ? 'running' : member.status]++;
    const { agent, usd: limit } = this.#input;
    return { agent, counts, usd: this.#total(({ usd }) => usd), limit, stopped: this.stopped };
  }

  snapshot(): BatchInput['carried'] {
    return {
      members: this.#rows.map(({ member }) => member),
      spentElsewhere: this.#spentElsewhere,
      sealed: this.sealed,
      stopped: this.stopped,
    };
  }

  #with(...statuses: MemberStatus[]) {
    return this.#rows.filter(({ member }) => statuses.includes(member.status));
  }

  #total(amount: (member: Member) => number): number {
    return this.#rows.reduce((sum, { member }) => sum + amount(member), this.#spentElsewhere);
  }

  #wouldFailAll({ type }: RunError): boolean {
    const nothingWorks =
      this.#with('completed', 'waiting').length === 0 && this.#with('failed').length >= MAX_FAILURES_ALIKE;
    return STOPS_THE_BATCH.test(type) || (type === 'BadRequest' && nothingWorks) || this.#outages >= MAX_FAILURES_ALIKE;
  }
}
