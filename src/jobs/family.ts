/** A top run with its sub-agents, as the ledger knows them from their reports. */
import type { Account, Request } from './account.js';
import { hasEnded, type Report, type Ticket } from './protocol.js';
import { NO_TOTALS, sumFamily, type Totals } from './totals.js';

export interface SavedFamily {
  top: string;
  accounts: Account[];
  requests: Request[];
  isWorking?: boolean;
  checkedAt?: number;
}

export type FamilyStatus = 'running' | 'batched' | 'waiting' | 'completed' | 'failed' | 'cancelled';

export const isOut = ({ tracker, pickup }: Request): boolean => !!tracker && !pickup;

const hasStopped = (account: Account) => account.status === 'ending' || hasEnded(account);

export const listAwaited = (account: Account): string[] =>
  hasStopped(account) ? [] : (account.subagents ?? []).filter(({ isAwaited }) => isAwaited).map(({ run }) => run);

export class Family {
  readonly top: string;
  /** By run. A sub-agent is here only while its parent is, and comes after it. */
  readonly accounts: Map<string, Account>;
  requests: Request[];
  /** When the ledger last looked for a lost report here. */
  checkedAt: number | undefined;

  // `refresh` derives the rest after each change, because a batch reads it for 10,000 families at each wake-up.
  status: FamilyStatus = 'waiting';
  /** A family that is at work has a slot. */
  isWorking: boolean;
  /** The runs that wait for the ledger's answer, and not for a message batch. */
  askers: Account[] = [];
  totals = NO_TOTALS;
  /** The outcome of one of its calls is unknown. */
  isInterrupted = false;
  #totals = new Map<string, Totals>();

  constructor({ top, accounts, requests, isWorking = false, checkedAt }: SavedFamily) {
    this.top = top;
    this.accounts = new Map(accounts.map((account) => [account.run, account]));
    this.requests = requests;
    this.isWorking = isWorking;
    this.checkedAt = checkedAt;
    this.refresh();
  }

  find(run: string): Account | undefined {
    return this.accounts.get(run);
  }

  findRequest({ requestId }: Account): Request | undefined {
    return requestId === undefined ? undefined : this.requests.find(({ id }) => id === requestId);
  }

  /** The run, and then those above it. */
  lineage(account: Account): Account[] {
    const above = account.parent && this.find(account.parent.run);
    return above ? [account, ...this.lineage(above)] : [account];
  }

  /** The totals of a run and all below it. */
  totalsOf(run: string): Totals {
    return this.#totals.get(run) ?? NO_TOTALS;
  }

  /** Whether each sub-agent that a run lists has reported itself. */
  get knowsAllRuns(): boolean {
    return [...this.accounts.values()].every(({ subagents = [] }) => subagents.every(({ run }) => this.find(run)));
  }

  /** Whether the report in which its parent announced it has come. Without that, its limits are unknown. */
  isAnnounced({ parent }: Report): boolean {
    if (!parent) return true;
    const above = this.find(parent.run);
    return !!above && !above.isLaunch && above.seq >= parent.seq;
  }

  /** False if the report is late, repeated, or ahead of its parent's. */
  take(report: Report): boolean {
    const known = this.find(report.run);
    if (known && known.seq >= report.seq) return false;
    const account = toAccount(report, known);
    this.#dropTakenRequest(account);
    if (!this.isAnnounced(report)) return false;
    this.accounts.set(account.run, account);
    if (report.ticket) this.#takeTicket(account, report.ticket);
    this.#followParents();
    return true;
  }

  /** A run that no longer shows its ticket has the reply in its log, and so the cost in its totals. */
  #dropTakenRequest({ run, seq, requestId }: Account): void {
    const taken = this.requests.find((each) => each.run === run && each.id !== requestId && (each.seq ?? 0) < seq);
    if (!taken) return;
    // No run can have taken a reply that is still out. It has given that up, and the bill is yet to come.
    if (isOut(taken)) this.#abandon(taken);
    else this.#drop(taken);
  }

  #takeTicket(account: Account, ticket: Ticket): void {
    const request = this.findRequest(account);
    if (!request) {
      // A run that shows its ticket and does not ask may be reading what became of it.
      if (account.wants === 'reply') this.requests.push({ ...ticket, run: account.run, seq: account.seq });
      return;
    }
    request.quote = ticket.quote;
    request.isAbandoned = !ticket.quote;
    request.isHandedOver = account.status === 'working' && !!request.pickup;
  }

  /**
   * A sub-agent that is terminated says nothing, and the last report of any other may be lost. So its parent's word
   * decides: it has stopped once it is not awaited, and its spending is all counted once it is not listed.
   */
  #followParents(): void {
    for (const account of this.accounts.values()) {
      const above = account.parent && this.find(account.parent.run);
      if (account.parent && !above?.subagents?.some(({ run }) => run === account.run)) this.#remove(account);
      else if (above && !listAwaited(above).includes(account.run)) this.#stop(account);
      else if (hasStopped(account)) this.#abandon(this.findRequest(account));
    }
    const top = this.find(this.top);
    if (top && hasStopped(top)) this.abandonAll();
  }

  #stop(account: Account): void {
    account.status = 'ending';
    account.wants = account.answer = undefined;
    this.#abandon(this.findRequest(account));
  }

  #remove(account: Account): void {
    this.accounts.delete(account.run);
    const request = this.findRequest(account);
    if (request?.isHandedOver) this.#drop(request);
    else this.#abandon(request);
  }

  abandonAll(): void {
    for (const request of this.requests) this.#abandon(request);
  }

  /** A request that was submitted stays, so that its cost is counted and a resume does not pay for it again. */
  #abandon(request: Request | undefined): void {
    if (request?.tracker) request.isAbandoned = true;
    else if (request) this.#drop(request);
  }

  #drop(request: Request): void {
    this.requests = this.requests.filter((other) => other !== request);
  }

  refresh(): void {
    const accounts = [...this.accounts.values()];
    const asking = accounts.filter(({ status }) => status === 'asking');
    this.askers = asking.filter((account) => account.wants !== 'reply' || this.findRequest(account)?.pickup);
    this.isWorking = accounts.some((account) => this.#needsSlot(account));
    this.#totals = sumFamily(this.top, this.accounts, this.requests);
    this.totals = this.totalsOf(this.top);

    const { status, isInterrupted = false } = this.find(this.top) ?? {};
    this.isInterrupted = isInterrupted;
    if (status === 'completed' || status === 'failed' || status === 'cancelled') this.status = status;
    else if (this.isWorking || this.askers.length > 0) this.status = 'running';
    else this.status = asking.length > 0 ? 'batched' : 'waiting';
  }

  /**
   * A sub-agent that is about to start, or to hand back to its parent, keeps the family's slot: neither asks for it. It
   * takes none, though, or a cancelled sub-agent would get its family a slot that is not free.
   */
  #needsSlot(account: Account): boolean {
    if (account.status === 'working' || (account.status === 'ending' && !account.parent)) return true;
    const statuses = listAwaited(account).map((run) => this.find(run)?.status);
    return this.isWorking && statuses.some((status) => status !== 'asking' && status !== 'waiting');
  }

  save(): SavedFamily {
    const { top, accounts, requests, isWorking, checkedAt } = this;
    return { top, accounts: [...accounts.values()], requests, checkedAt, ...(isWorking && { isWorking }) };
  }
}

function toAccount({ ticket, seen: _seen, error: _error, ...report }: Report, known: Account | undefined): Account {
  if (!known) return { ...report, requestId: ticket?.id };
  // The end of a run whose log cannot be read has no totals. What the run last said of its money then stands.
  const isBlank = hasEnded(report) && !ticket && report.spent.usd === 0 && report.spent.steps === 0;
  if (isBlank) return { ...report, spent: known.spent, subagents: known.subagents, requestId: known.requestId };
  const usd = Math.max(report.spent.usd, known.spent.usd);
  return { ...report, spent: { usd, steps: report.spent.steps }, requestId: ticket?.id };
}
