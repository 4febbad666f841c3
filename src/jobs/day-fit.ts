/** Which requests of a message batch their daily budgets have room for. */
import type { DailyLimit } from '../log/spec.js';
import type { Submission } from './message-batch.js';
import { LEAST_USD } from './room.js';

type Requests = Submission['requests'];

/** Each ledger adds some events to the history of the message batch's workflow. */
const MAX_LEDGERS = 500;

export const drawsOn = ({ days = [] }: Requests[number], ledger: string): boolean =>
  days.some((day) => day.ledger === ledger);

interface Sum {
  limit: DailyLimit;
  usd: number;
  /** The top run of one of the requests. */
  top: string;
}

/** For each daily budget, the most that the requests under it may cost. */
export function sumByDay(requests: Requests): Sum[] {
  const sums = new Map<string, Sum>();
  for (const { days = [], reserveUsd = 0, top } of requests) {
    for (const day of reserveUsd > 0 ? days : []) {
      const { limit = day, usd = 0 } = sums.get(day.ledger) ?? {};
      sums.set(day.ledger, { limit: day.usd < limit.usd ? day : limit, usd: usd + reserveUsd, top });
    }
  }
  return [...sums.values()].slice(0, MAX_LEDGERS);
}

/** `granted` is by ledger. */
export function selectFitting(requests: Requests, granted: Map<string, number>): Requests {
  const left = new Map(granted);
  return requests.filter(({ days = [], reserveUsd = 0 }) => {
    if (days.some(({ ledger }) => (left.get(ledger) ?? 0) + LEAST_USD < reserveUsd)) return false;
    for (const { ledger } of days) left.set(ledger, (left.get(ledger) ?? 0) - reserveUsd);
    return true;
  });
}
