/** A top run with its sub-agents, as the ledger knows them. A limit holds for a run and all below it. */
import type { Pickup } from '../log/pool.js';
import type { Budget } from '../log/spec.js';
import { type Answer, hasEnded, type Report, type Ticket } from './protocol.js';

/** A run's latest report, and what it was answered. */
export interface Account extends Omit<Report, 'ticket' | 'seen' | 'error'> {
  answer?: Answer;
}

/** A request for a message batch. Its cost is the ledger's to count, until its run has the reply in its log. */
export interface Request extends Ticket {
  run: string;
  /** The most that it may cost, while it is out. */
  reserveUsd?: number;
  maxTokens?: number;
  /** The workflow that follows its message batch. */
  tracker?: string;
  usd?: number;
  pickup?: Pickup;
  /** Its run has stopped. A resume asks for it again. */
  isAbandoned?: boolean;
}

export interface SavedFamily {
  top: string;
  accounts: Account[];
  requests: Request[];
}

/** `held` is what is spent, and what may be spent without asking again. */
export interface Totals {
  spent: Budget;
  held: Budget;
}

const NOTHING: Budget = { usd: 0, steps: 0 };

const add = (a: Budget, b: Budget): Budget => ({ usd: a.usd + b.usd, steps: a.steps + b.steps });

const atLeast = (a: Budget, b: Partial<Budget> = {}): Budget => ({
  usd: Math.max(a.usd, b.usd ?? 0),
  steps: Math.max(a.steps, b.steps ?? 0),
});

const beyond = (a: Budget, b: Budget): Budget => atLeast({ usd: a.usd - b.usd, steps: a.steps - b.steps });

export const allowanceOf = ({ answer }: Account): Partial<Budget> | undefined =>
  answer && 'allowance' in answer ? answer.allowance : undefined;

export class Family implements SavedFamily {
  constructor(
    readonly top: string,
    public accounts: Account[] = [],
    public requests: Request[] = [],
  ) {}

  find(run: string): Account | undefined {
    return this.accounts.find((account) => account.run === run);
  }

  /** False if the report is not its run's newest. */
  take({ ticket, seen: _seen, error: _error, ...report }: Report): boolean {
    const known = this.find(report.run);
    if (known && known.seq >= report.seq) return false;
    // The sub-agents of a run that was terminated could not tell it all that they had spent.
    const before = known && (hasEnded(report) ? this.sum(known, []).spent : known.spent);
    const account: Account = { ...report, spent: atLeast(report.spent, before) };
    this.accounts = [...this.accounts.filter((other) => other !== known), account];
    this.#takeTicket(account, ticket);
    for (const settled of this.accounts.filter((each) => this.#isSettled(each))) this.#remove(settled);
    return this.accounts.includes(account);
  }

  #takeTicket(account: Account, ticket: Ticket | undefined): void {
    const { run, status } = account;
    this.requests = this.requests.filter((request) => request.run !== run || request.id === ticket?.id);
    const known = this.requests.find((request) => request.run === run);
    if (status === 'ending' || hasEnded(account)) this.#abandon(known);
    else if (known) known.isAbandoned = !ticket?.quote;
    else if (ticket) this.requests.push({ ...ticket, run });
  }

  abandonAll(): void {
    for (const request of this.requests) this.#abandon(request);
  }

  #abandon(request: Request | undefined): void {
    if (request?.tracker) request.isAbandoned = true;
    else this.requests = this.requests.filter((other) => other !== request);
  }

  /** Whether its parent has counted all that it has spent, and waits for it no longer. */
  #isSettled({ run, parent }: Account): boolean {
    const above = parent && this.find(parent.run);
    if (!parent) return false;
    if (!above) return parent.seq < (this.find(this.top)?.seq ?? 0) && hasEnded(this.find(this.top) as Account);
    return above.seq > parent.seq && !above.subagents?.some((each) => each.run === run);
  }

  #remove(account: Account): void {
    this.accounts = this.accounts.filter((other) => other !== account);
    const request = this.requests.find(({ run }) => run === account.run);
    // A run that was told of its reply has taken it.
    if (account.answer && 'pickup' in account.answer) this.requests = this.requests.filter((each) => each !== request);
    else this.#abandon(request);
    for (const child of this.accounts.filter(({ parent }) => parent?.run === account.run)) this.#remove(child);
  }

  /** The run and those above it. Nothing if the report that announced one of them has not come. */
  lineage(account: Account): Account[] | undefined {
    const { parent } = account;
    if (!parent) return [account];
    const above = this.find(parent.run);
    const rest = above && above.seq >= parent.seq ? this.lineage(above) : undefined;
    return rest && [account, ...rest];
  }

  /** The totals of a run and all below it. */
  sum(account: Account, requests = this.requests): Totals {
    let { spent } = account;
    let held = spent;
    for (const { run, usd = 0, reserveUsd = 0, pickup } of requests) {
      if ((this.find(run) ? run : this.top) !== account.run) continue;
      spent = add(spent, { usd, steps: 0 });
      held = add(held, { usd: usd + reserveUsd, steps: pickup && !usd ? 0 : 1 });
    }
    held = atLeast(held, allowanceOf(account));
    for (const child of this.accounts.filter(({ parent }) => parent?.run === account.run)) {
      const counted = account.subagents?.find(({ run }) => run === child.run) ?? NOTHING;
      const below = this.sum(child, requests);
      spent = add(spent, beyond(below.spent, counted));
      held = add(held, beyond(below.held, counted));
    }
    return { spent, held };
  }

  get totals(): Totals {
    const top = this.find(this.top);
    return top ? this.sum(top) : { spent: NOTHING, held: NOTHING };
  }

  /** A family that is at work has a slot. It also is while a sub-agent is about to start, or its parent to go on. */
  get isWorking(): boolean {
    const isActive = (run: string) => ['asking', 'waiting'].includes(this.find(run)?.status ?? '');
    return this.accounts.some(
      ({ status, parent, subagents = [] }) =>
        status === 'working' ||
        (status === 'ending' && !parent) ||
        (status !== 'ending' && subagents.some(({ run, isAwaited }) => isAwaited && !isActive(run))),
    );
  }

  /** Whether its run waits for the API to answer this request, or for the ledger to submit it. */
  isBatched({ run, wants }: Account): boolean {
    return wants === 'reply' && !this.requests.find((request) => request.run === run)?.pickup;
  }

  get status(): 'running' | 'batched' | 'waiting' | 'completed' | 'failed' | 'cancelled' {
    const status = this.find(this.top)?.status;
    if (status === 'completed' || status === 'failed' || status === 'cancelled') return status;
    const asking = this.accounts.filter((account) => account.status === 'asking');
    if (this.isWorking || !asking.every((account) => this.isBatched(account))) return 'running';
    return asking.length > 0 ? 'batched' : 'waiting';
  }
}
