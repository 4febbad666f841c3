/** A job's money and slots. It is pure: the runs' reports go in, and the notices for them come out. */
import { MAX_CALLS_AT_ONCE } from '../log/protocol.js';
import type { Budget } from '../log/spec.js';
import type { Account } from './account.js';
import { Family, listAwaited, type SavedFamily } from './family.js';
import { type Answer, hasEnded, type Notice, type Report, toSeq } from './protocol.js';
import { type Limit, type Room, toRoom } from './room.js';
import { allowanceOf, NOTHING, sumOwn } from './totals.js';

/** Each run with money may overshoot it by one request, so only so many of a family have any. */
const MAX_SPENDERS = MAX_CALLS_AT_ONCE;
/** A roll call brings a report from every run of a family, so not each of its askers may cause one. */
const CHECK_EVERY_MS = 600_000;
const PARENT_STOPPED = 'Its parent has stopped. Resume its top run.';

export interface Limits {
  /** Without this, only the runs' own limits hold. */
  usd?: number;
  concurrency: number;
}

export interface SavedLedger {
  families: SavedFamily[];
  /** The cost of the runs that it has forgotten, or never knew. */
  spentElsewhere: number;
  /** The top runs that are yet to be sent a roll call. */
  rollCalls?: string[];
}

export class Ledger {
  /** By top run. */
  readonly families = new Map<string, Family>();
  spentElsewhere: number;
  /** Rises with each change to a family, so that a reader can tell whether there is any news. */
  version = 0;
  /** The sums over all families. They are kept up with each change, because a batch may have 10,000. */
  readonly #sums = { spent: 0, held: 0, working: 0 };
  readonly #answers: Answer[] = [];
  readonly #rollCalls: Set<string>;

  constructor(
    readonly limits: Limits,
    saved: SavedLedger = { families: [], spentElsewhere: 0 },
  ) {
    this.spentElsewhere = saved.spentElsewhere;
    this.#rollCalls = new Set(saved.rollCalls);
    for (const each of saved.families) {
      const family = new Family(each);
      this.families.set(family.top, family);
      this.#count(family, 1);
    }
  }

  get usd(): number {
    return Math.round((this.spentElsewhere + this.#sums.spent) * 1e9) / 1e9;
  }

  /** What is spent, and what may be spent without asking again. */
  get heldUsd(): number {
    return this.spentElsewhere + this.#sums.held;
  }

  get freeSlots(): number {
    return this.limits.concurrency - this.#sums.working;
  }

  /** The families whose top runs have not closed. */
  get open(): Family[] {
    return [...this.families.values()].filter((family) => family.accounts.size > 0 && !hasEnded(family));
  }

  /** Why no further run can start, if the job's budget is spent. */
  get refusal(): string | undefined {
    return toRoom(this.#listBatchLimit()).refusal;
  }

  /** Every change to a family goes through here, or the sums would be wrong. */
  change<T>(top: string, action: (family: Family) => T): T {
    const family = this.families.get(top) ?? new Family({ top, accounts: [], requests: [] });
    this.#count(family, -1);
    const result = action(family);
    family.refresh();
    this.#count(family, 1);
    this.version++;
    if (family.accounts.size + family.requests.length > 0) this.families.set(top, family);
    else this.families.delete(top);
    return result;
  }

  #count(family: Family, sign: 1 | -1): void {
    const { spent, held } = family.totals;
    // A row with a budget of its own takes nothing from the batch's until it has spent it.
    const hasOwnBudget = family.find(family.top)?.hasOwnBudget;
    this.#sums.spent += sign * spent.usd;
    this.#sums.held += sign * (hasOwnBudget ? spent.usd : held.usd);
    if (family.isWorking) this.#sums.working += sign;
  }

  /** Keeps only the cost of the family's runs, and its requests that are still to be paid or taken. */
  forget(top: string): void {
    this.change(top, (family) => {
      const { spent } = family.totals;
      family.accounts.clear();
      family.abandonAll();
      family.refresh();
      this.spentElsewhere += spent.usd - family.totals.spent.usd;
    });
  }

  /** False if the report is no news. */
  take(report: Report, now: number): boolean {
    return this.change(report.parent?.top ?? report.run, (family) => {
      const isNews = family.take(report);
      if (!family.isAnnounced(report)) this.rollCall(family.top);
      else if (report.status === 'asking') this.#checkQuestion(family, report, isNews, now);
      return isNews;
    });
  }

  /** Deals with the questions that `answer` would pass over. Each would leave a run waiting for ever. */
  #checkQuestion(family: Family, { run, seq }: Report, isNews: boolean, now: number): void {
    const account = family.find(run);
    // Somebody resumed the run just before the batch did, so its numbers are behind that of the launch.
    if (account?.isLaunch) return this.rollCall(run);
    if (account && account.seq > seq) return;
    if (!account || account.status === 'ending') this.#answers.push({ run, seq, refusal: PARENT_STOPPED });
    // A run that asks again has missed its answer.
    else if (account.answer) this.#answers.push(account.answer);
    else if (!isNews) this.#lookForLostReport(family, account, now);
  }

  /** A run that has to ask again may wait for money that another of its family has handed back, in a lost report. */
  #lookForLostReport(family: Family, asker: Account, now: number): void {
    const isSubmitted = !!family.findRequest(asker)?.tracker;
    const isDue = family.checkedAt === undefined || now >= family.checkedAt + CHECK_EVERY_MS;
    if (isSubmitted || !family.isWorking || !isDue) return;
    family.checkedAt = now;
    this.rollCall(family.top);
  }

  /** Has this top run and its sub-agents report anew. */
  rollCall(top: string): void {
    this.#rollCalls.add(top);
  }

  /** Answers all who can be answered now. The others wait for what somebody else holds. */
  answer(): Notice[] {
    for (const family of this.families.values()) {
      for (const account of family.askers) {
        const answer = this.#hasSlotFor(family) ? this.#decide(family, account) : undefined;
        if (answer) this.#give(family, account, answer);
      }
    }
    const rollCalls = [...this.#rollCalls].map((run): Notice => ({ run, isRollCall: true }));
    this.#rollCalls.clear();
    return [...this.#answers.splice(0), ...rollCalls];
  }

  /** A ledger that has just opened takes every open row to be working, which may be more than there are slots. */
  #hasSlotFor(family: Family): boolean {
    return family.isWorking ? this.freeSlots >= 0 : this.freeSlots > 0;
  }

  /** Every answer comes with a slot, and with money if there is any. Nothing if the run needs money and has to wait. */
  #decide(family: Family, account: Account): Answer | undefined {
    const { run, seq, wants } = account;
    const { refusal, part } = this.findRoom(family, account);
    const request = family.findRequest(account);
    // A lone top run goes by its own totals. If those are lower than the ledger's, it would queue requests for ever.
    const isUnchecked = !account.parent && this.limits.usd === undefined && !!request && !request.tracker;
    if (refusal && (wants === 'money' || isUnchecked)) return { run, seq, refusal };

    // What is reserved for a request that goes live instead becomes its allowance.
    const extra = part ?? (request?.reserveUsd ? { usd: 0, steps: 1 } : undefined);
    const allowance = extra && maySpend(family, account) ? toAllowance(family, account, extra) : undefined;
    if (!allowance && (wants === 'money' || request?.reserveUsd)) return undefined;
    return { run, seq, allowance, ...(wants === 'reply' && { pickup: request?.pickup }) };
  }

  #give(family: Family, account: Account, answer: Answer): void {
    this.change(family.top, () => {
      const request = family.findRequest(account);
      if (request && 'pickup' in answer) request.isHandedOver = true;
      account.status = 'working';
      account.wants = undefined;
      account.answer = answer;
    });
    this.#answers.push(answer);
  }

  /** Gives a row that is about to start or to be resumed a slot and money, if there are any. */
  admit(run: string, now: number): { seq: number; allowance: { usd: number } } | undefined {
    const { part } = toRoom(this.#listBatchLimit());
    if (this.freeSlots <= 0 || !part) return undefined;
    return this.change(run, (family) => {
      const { seq = 0, spent = NOTHING, subagents, requestId } = family.find(run) ?? {};
      const grant = { seq: Math.max(toSeq(now), seq + 1), allowance: { usd: spent.usd + part.usd } };
      const account: Account = { run, seq: grant.seq, status: 'working', spent, subagents, requestId, isLaunch: true };
      family.accounts.set(run, { ...account, answer: { run, ...grant } });
      for (const request of family.requests) request.isAbandoned = false;
      return grant;
    });
  }

  findRoom(family: Family, account: Account): Room {
    const isRow = this.limits.usd !== undefined && !family.find(family.top)?.hasOwnBudget;
    const topOwner = isRow ? 'row' : 'run';
    const limits = family.lineage(account).map((each): Limit => ({
      owner: each.parent ? 'subagent' : topOwner,
      limit: each.limit ?? {},
      ...family.totalsOf(each.run),
      sharers: each === account ? 0 : MAX_SPENDERS,
    }));
    return toRoom([...(isRow ? this.#listBatchLimit() : []), ...limits.toReversed()]);
  }

  #listBatchLimit(): Limit[] {
    const { usd, concurrency } = this.limits;
    if (usd === undefined) return [];
    const spent = { usd: this.usd, steps: 0 };
    const held = { usd: this.heldUsd, steps: 0 };
    return [{ owner: 'batch', limit: { usd }, spent, held, sharers: concurrency }];
  }

  /** Answers are left out: a run that misses one asks again. */
  save(): SavedLedger {
    const families = [...this.families.values()].map((family) => family.save());
    return { families, spentElsewhere: this.spentElsewhere, rollCalls: [...this.#rollCalls] };
  }
}

/** A parent has no use for money until its sub-agents are done, and they might wait for just that money. */
function maySpend(family: Family, account: Account): boolean {
  return listAwaited(account).length === 0 && [...family.accounts.values()].filter(isSpender).length < MAX_SPENDERS;
}

/** A run that answers a roll call hands back its allowance, and may have a request open all the same. */
function isSpender(account: Account): boolean {
  if (account.answer) return !!allowanceOf(account);
  return account.status === 'working' && listAwaited(account).length === 0;
}

function toAllowance(family: Family, account: Account, extra: Budget): Partial<Budget> {
  const { held } = sumOwn(account, family.findRequest(account));
  const [usd, steps] = [held.usd + extra.usd, held.steps + extra.steps];
  // JSON has no Infinity, so what has no limit is left out.
  return { ...(Number.isFinite(usd) && { usd }), ...(Number.isFinite(steps) && { steps }) };
}
