/** A job's money and slots. It is pure: reports go in, and answers come out. */
import { MAX_CALLS_AT_ONCE } from '../log/protocol.js';
import { type Limit, type Room, toRoom } from './room.js';
import { type Account, allowanceOf, Family, type SavedFamily } from './family.js';
import { type Answer, hasEnded, type Notice, type Report, toSeq } from './protocol.js';

/** Each run with money may overshoot it by one request, so only so many of a family have any. */
const MAX_SPENDERS = MAX_CALLS_AT_ONCE;

export interface Limits {
  /** Without this, only the runs' own limits hold. */
  usd?: number;
  concurrency: number;
}

export interface SavedLedger {
  families: SavedFamily[];
  /** The cost of the runs that it has forgotten, or never knew. */
  spentElsewhere: number;
}

export class Ledger {
  readonly families = new Map<string, Family>();
  spentElsewhere: number;
  /** The sums over all families. They are kept up with each change, because a batch may have 10,000. */
  readonly #sums = { spent: 0, held: 0, working: 0 };
  #outbox: Notice[] = [];

  constructor(
    readonly limits: Limits,
    { families, spentElsewhere }: SavedLedger = { families: [], spentElsewhere: 0 },
  ) {
    this.spentElsewhere = spentElsewhere;
    for (const { top, accounts, requests } of families) {
      this.change(top, (family) => Object.assign(family, { accounts, requests }));
    }
  }

  get usd(): number {
    return Math.round((this.spentElsewhere + this.#sums.spent) * 1e9) / 1e9;
  }

  get freeSlots(): number {
    return this.limits.concurrency - this.#sums.working;
  }

  /** Every change to a family goes through here. */
  change<T>(top: string, action: (family: Family) => T): T {
    const family = this.families.get(top) ?? new Family(top);
    this.families.set(top, family);
    this.#count(family, -1);
    const result = action(family);
    this.#count(family, 1);
    return result;
  }

  #count(family: Family, sign: 1 | -1): void {
    const { spent, held } = family.totals;
    this.#sums.spent += sign * spent.usd;
    this.#sums.held += sign * (family.find(family.top)?.hasOwnBudget ? spent : held).usd;
    this.#sums.working += sign * Number(family.isWorking);
  }

  /** Keeps only its cost. */
  forget(top: string): void {
    const family = this.families.get(top);
    if (!family) return;
    this.#count(family, -1);
    this.families.delete(top);
    this.spentElsewhere += family.totals.spent.usd;
  }

  /** False if it is not its run's newest. */
  take(report: Report): boolean {
    const { run, seq, parent, status } = report;
    const top = parent?.top ?? run;
    const isNews = this.change(top, (family) => family.take(report));
    if (status !== 'asking') return isNews;
    const family = this.families.get(top) as Family;
    const account = family.find(run);
    if (!account) this.#outbox.push({ run, seq, refusal: 'Its parent has stopped. Resume its top run.' });
    // A run that asks again has missed its answer.
    else if (account.seq === seq && account.answer) this.#outbox.push(account.answer);
    else if (!family.lineage(account)) this.rollCall(top);
    return isNews;
  }

  rollCall(run: string): void {
    if (!this.#outbox.some((notice) => notice.run === run)) this.#outbox.push({ run, isRollCall: true });
  }

  /** Answers all who can be answered now. The others wait for what somebody else holds. */
  answer(): Notice[] {
    for (const family of this.families.values()) {
      for (const account of family.accounts) {
        const answer = account.status === 'asking' && this.#decide(family, account);
        if (!answer) continue;
        this.change(family.top, () => Object.assign(account, { status: 'working', wants: undefined, answer }));
        this.#outbox.push(answer);
      }
    }
    return this.#outbox.splice(0);
  }

  #decide(family: Family, account: Account): Answer | undefined {
    const { run, seq, wants } = account;
    const hasSlot = this.freeSlots > 0 || family.isWorking;
    const room = hasSlot && !family.isBatched(account) && this.findRoom(family, account);
    if (!room) return undefined;
    if (wants === 'money' && room.refusal) return { run, seq, refusal: room.refusal };
    const part = family.accounts.filter(allowanceOf).length < MAX_SPENDERS ? room.part : undefined;
    if (wants === 'money' && !part) return undefined;
    const request = wants === 'reply' ? family.requests.find((each) => each.run === run) : undefined;
    const { held } = family.sum(account);
    // What is reserved for a request that goes live instead becomes its allowance.
    const extra = part ?? (request?.reserveUsd ? { usd: 0, steps: 1 } : undefined);
    const allowance = extra && {
      usd: held.usd + extra.usd,
      ...(Number.isFinite(extra.steps) && { steps: held.steps + extra.steps }),
    };
    return { run, seq, allowance, ...(request && { pickup: request.pickup }) };
  }

  /** Gives a run that is about to start a slot and money, if there are any. */
  admit(run: string, now: number): { seq: number; allowance: { usd: number } } | undefined {
    const { part } = toRoom(this.#listJobLimits(false));
    if (this.freeSlots <= 0 || !part) return undefined;
    return this.change(run, (family) => {
      const { spent = { usd: 0, steps: 0 }, seq: last = 0 } = family.find(run) ?? {};
      const grant = { seq: Math.max(toSeq(now), last + 1), allowance: { usd: family.totals.spent.usd + part.usd } };
      family.accounts = [{ run, seq: grant.seq, status: 'working', spent, answer: { run, ...grant } }];
      for (const request of family.requests) request.isAbandoned = false;
      return grant;
    });
  }

  /** Why no further run can start, if the job's budget is spent. */
  get refusal(): string | undefined {
    return toRoom(this.#listJobLimits(false)).refusal;
  }

  /** Nothing while a report of one of the runs above it is missing. */
  findRoom(family: Family, account: Account): Room | undefined {
    const lineage = family.lineage(account);
    if (!lineage) return undefined;
    const isRow = this.limits.usd !== undefined && !lineage.at(-1)?.hasOwnBudget;
    const limits = lineage.map((each): Limit => ({
      owner: each.parent ? 'subagent' : isRow ? 'row' : 'run',
      limit: each.limit ?? {},
      ...family.sum(each),
      sharers: each === account ? 0 : MAX_SPENDERS,
    }));
    return toRoom([...this.#listJobLimits(lineage.at(-1)?.hasOwnBudget), ...limits]);
  }

  #listJobLimits(isExempt: boolean | undefined): Limit[] {
    const { usd, concurrency } = this.limits;
    if (usd === undefined || isExempt) return [];
    const spent = { usd: this.usd, steps: 0 };
    const held = { usd: this.spentElsewhere + this.#sums.held, steps: 0 };
    return [{ owner: 'batch', limit: { usd }, spent, held, sharers: concurrency }];
  }

  /** The top runs that have not closed. */
  get open(): Family[] {
    return [...this.families.values()].filter((family) => !hasEnded(family));
  }

  save(): SavedLedger {
    const families = [...this.families.values()].map(({ top, accounts, requests }) => ({ top, accounts, requests }));
    return { families, spentElsewhere: this.spentElsewhere };
  }
}
