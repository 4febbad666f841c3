/**
 * The ledger of a daily budget. Its members are requests, not runs, so a run that waits or works holds none of it.
 *
 * 1. Before a request, its workflow claims the most that it may cost, by a report that asks for money.
 * 2. The ledger grants what is free of that. The claim waits while all is held, and is refused once all is spent.
 * 3. After the request, a report that has completed says what it has cost, and the ledger forgets the claim.
 */
import { findMidnight, readDate } from '../common/time.js';
import { type AlertTask, isNearlySpent } from '../log/alert.js';
import { dollars } from '../log/prices.js';
import type { DailyLimit } from '../log/spec.js';
import type { Account } from './account.js';
import type { Family } from './family.js';
import { Ledger, type SavedLedger } from './ledger.js';
import { type Answer, hasEnded, type Report } from './protocol.js';
import { LEAST_USD, type Room, toRoom } from './room.js';
import { NOTHING } from './totals.js';

export const DAY_WORKFLOW = 'agentDailyBudget';
export const DAY_MEMO = 'longhaulDay';
/** The update by which a client asks whether a run would be refused. */
export const IS_SPENT = 'isSpent';

/** `run` names the claim, and `limit` is the most that it may cost. */
export interface Claim extends Report {
  /** Each claim is held to its own run's limit, which may follow from that run's context. */
  budget: Omit<DailyLimit, 'value'>;
  /** The workflow that made it, and when. */
  sender: { id: string; execution: string; at: number };
  /** The top run that it is for, or one of them. */
  top: string;
  isMessageBatch?: true;
}

/** Kept under `DAY_MEMO`. A ledger that was terminated starts again from it. */
export interface DayMemo {
  date: string;
  endsAt: number;
  usd: number;
  /** The lowest limit of the day's claims. Below it, no run is refused. */
  lowestLimit?: number;
  /** The highest limit of which an alert has said that it is nearly spent. */
  warnedLimit?: number;
}

export interface DayInput {
  memo?: DayMemo;
  /** Passed on by continue-as-new. */
  carried?: { ledger: SavedLedger; claims: Claim[] };
}

const isShort = ({ limit, isMessageBatch }: Claim, usd: number) => !isMessageBatch && usd < (limit?.usd ?? 0);

export class Day extends Ledger {
  readonly claims: Map<string, Claim>;
  /** For its host to give. */
  readonly alerts: AlertTask[] = [];
  #today: Omit<DayMemo, 'usd'>;
  readonly #refused: { claim: Claim; answer: Answer }[] = [];

  constructor({ memo, carried }: DayInput) {
    super({ concurrency: Infinity }, carried?.ledger ?? { families: [], spentElsewhere: memo?.usd ?? 0 });
    this.claims = new Map(carried?.claims.map((claim) => [claim.run, claim]));
    this.#today = memo ?? { date: '', endsAt: 0 };
  }

  get memo(): DayMemo {
    return { ...this.#today, usd: this.usd };
  }

  get hasWaiting(): boolean {
    return this.open.some(({ askers }) => askers.length > 0);
  }

  /** Begins a new day if one has come in that zone. A request that is open then counts on the new day. */
  turn({ timeZone }: Claim['budget'], now: number): void {
    const date = readDate(now, timeZone);
    if (date <= this.#today.date) return;
    this.#today = { date, endsAt: findMidnight(now, timeZone) };
    this.spentElsewhere = 0;
  }

  isSpent(budget: Claim['budget'], now: number): boolean {
    return readDate(now, budget.timeZone) <= this.#today.date && !!this.#findRoom(budget.usd).refusal;
  }

  book(claim: Claim, now: number): void {
    const { run, seq, budget, isMessageBatch } = claim;
    this.turn(budget, now);
    if (hasEnded(claim)) return this.settle(run, claim.spent.usd);
    this.#today.lowestLimit = Math.min(this.#today.lowestLimit ?? Infinity, budget.usd);
    // A message batch holds its money for hours, so it leaves half to live requests. It goes live itself rather than wait.
    const usd = Math.min(claim.limit?.usd ?? 0, isMessageBatch ? this.#findRoom(budget.usd).freeUsd / 2 : Infinity);
    if (usd <= LEAST_USD && !this.claims.has(run)) {
      this.#refused.push({ claim, answer: { run, seq, refusal: 'No money is free.' } });
      return;
    }
    this.claims.set(run, claim);
    this.take({ run, seq, status: 'asking', wants: 'money', spent: NOTHING, limit: { usd } }, now);
  }

  /** Only the first word of a claim's cost counts. */
  settle(run: string, usd: number): void {
    const claim = this.claims.get(run);
    if (!claim) return;
    this.claims.delete(run);
    this.forget(run);
    this.spentElsewhere += usd;
    if (usd > 0) this.#warnIfNearlySpent(claim);
  }

  #warnIfNearlySpent({ top, budget: { agent, usd, timeZone, per, hasOnAlert } }: Claim): void {
    if (!hasOnAlert || !isNearlySpent(this.usd, usd) || usd <= (this.#today.warnedLimit ?? 0)) return;
    this.#today.warnedLimit = usd;
    const message =
      `The agent ${agent} has spent ${dollars(this.usd)} of its daily budget of ${dollars(usd)}. ` +
      `Past that, its runs fail until midnight (${timeZone}).\nTo let them go on, raise its dailyBudget.`;
    this.alerts.push({ agent, per, alert: { runId: top, type: 'budget', message } });
  }

  /** Answers all claims that can be answered now. */
  decide(now: number): { claim: Claim; answer: Answer }[] {
    const [first] = this.claims.values();
    if (first && now >= this.#today.endsAt) this.turn(first.budget, now);
    const decided = this.#refused.splice(0);
    for (const answer of this.answer()) {
      const claim = this.claims.get(answer.run);
      if (!claim || 'isRollCall' in answer) continue;
      if ('refusal' in answer) this.settle(answer.run, 0);
      decided.push({ claim, answer });
    }
    return decided;
  }

  carry(): DayInput['carried'] {
    return { ledger: this.save(), claims: [...this.claims.values()] };
  }

  override findRoom(_family: Family, { run, limit }: Account): Room {
    const claim = this.claims.get(run);
    const room = this.#findRoom(claim?.budget.usd ?? 0, limit?.usd);
    // A live request that gets less than it claims may overshoot, so only one such is open at a time.
    const mustWait = claim && room.part && isShort(claim, room.part.usd) && this.#hasShortGrant();
    return mustWait ? { ...room, part: undefined } : room;
  }

  #hasShortGrant(): boolean {
    for (const claim of this.claims.values()) {
      const heldUsd = this.families.get(claim.run)?.totals.held.usd;
      if (heldUsd && isShort(claim, heldUsd)) return true;
    }
    return false;
  }

  #findRoom(usd: number, mostUsd = Infinity): Room {
    const spent = { usd: this.usd, steps: 0 };
    const held = { usd: this.heldUsd, steps: 0 };
    return toRoom([
      { owner: 'batch', limit: { usd }, spent, held, sharers: 0 },
      { owner: 'run', limit: { usd: mostUsd }, spent: NOTHING, held: NOTHING, sharers: 0 },
    ]);
  }
}
