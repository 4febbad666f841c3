/** Adds up a family's money, so that each dollar counts once although a parent's totals include its sub-agents'. */
import type { Budget } from '../log/spec.js';
import type { Account, Request } from './account.js';

export interface Totals {
  spent: Budget;
  /** What is spent, and what may be spent without asking the ledger again. */
  held: Budget;
}

export const NOTHING: Budget = { usd: 0, steps: 0 };
export const NO_TOTALS: Totals = { spent: NOTHING, held: NOTHING };

const add = (a: Budget, b: Budget): Budget => ({ usd: a.usd + b.usd, steps: a.steps + b.steps });

const addTotals = (a: Totals, b: Totals): Totals => ({ spent: add(a.spent, b.spent), held: add(a.held, b.held) });

const atLeast = (a: Budget, b: Partial<Budget> = {}): Budget => ({
  usd: Math.max(a.usd, b.usd ?? 0),
  steps: Math.max(a.steps, b.steps ?? 0),
});

const beyond = (a: Budget, b: Budget): Budget => atLeast({ usd: a.usd - b.usd, steps: a.steps - b.steps });

export const allowanceOf = ({ answer }: Account): Partial<Budget> | undefined =>
  answer && 'allowance' in answer ? answer.allowance : undefined;

/** A request holds a step, unless no reply will reach its run. */
function sumRequest({ usd = 0, reserveUsd = 0, pickup, isAbandoned }: Request): Totals {
  const isFruitless = isAbandoned || (pickup && !usd);
  return { spent: { usd, steps: 0 }, held: { usd: usd + reserveUsd, steps: isFruitless ? 0 : 1 } };
}

/** What the run itself will count once it has taken its reply. An allowance is a limit on that same count. */
export function sumOwn(account: Account, request: Request | undefined): Totals {
  const reported = { spent: account.spent, held: account.spent };
  const { spent, held } = request ? addTotals(reported, sumRequest(request)) : reported;
  return { spent, held: atLeast(held, allowanceOf(account)) };
}

/** By run, the totals of that run and all below it. */
export function sumFamily(top: string, accounts: Map<string, Account>, requests: Request[]): Map<string, Totals> {
  const totals = new Map<string, Totals>();
  const unclaimed = new Map<string | undefined, Request>(requests.map((request) => [request.id, request]));
  // In reverse, each sub-agent comes before its parent.
  for (const account of [...accounts.values()].toReversed()) {
    let sum = sumOwn(account, unclaimed.get(account.requestId));
    unclaimed.delete(account.requestId);
    for (const counted of account.subagents ?? []) {
      const { spent, held } = totals.get(counted.run) ?? NO_TOTALS;
      sum = addTotals(sum, { spent: beyond(spent, counted), held: beyond(held, counted) });
    }
    totals.set(account.run, sum);
  }
  // A reply that no run will take is in no log, and is on the bill all the same.
  for (const request of unclaimed.values()) {
    totals.set(top, addTotals(totals.get(top) ?? NO_TOTALS, sumRequest({ ...request, isAbandoned: true })));
  }
  return totals;
}
