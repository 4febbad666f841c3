/**
 * The terms on which a request enters a message batch. The ledger holds money for the longest reply that it may get, so
 * it cannot overshoot. Where money is short, that is a shorter reply, and one that is cut off is asked for again.
 */
import type { Pickup, Quote } from '../log/pool.js';
import type { Request } from './account.js';
import { LEAST_USD, type Room } from './room.js';

/** A lower limit would cut off too many replies. */
const LEAST_TOKENS = 512;
/** A reply that is cut off is paid in vain, so only this share of what a job has left is staked on lower limits. */
const MAX_STAKED_SHARE = 1 / 3;

const TOO_LATE: Pickup = { reason: 'Its time was up before the budget had room for it.', next: 'again' };
const STALE: Pickup = { reason: 'The agent has changed.', next: 'again' };
const SPENT: Pickup = { reason: 'The budget is spent.', next: 'again' };
const NO_ROOM: Pickup = { reason: 'The rest of the budget is too little for a message batch.', next: 'live' };

export interface Circumstances {
  room: Room;
  now: number;
  /** How many requests will want a part of the free money, this one among them. */
  sharers: number;
  /** A length that most replies have kept to, if any have shown that. */
  usualTokens?: number;
  /** The sum of `stakeOf` over the job's requests. */
  stakedUsd: number;
}

/** With a pickup, the request goes back to its run without being submitted. */
export type Terms = { maxTokens: number; reserveUsd: number } | { pickup: Pickup; reserveUsd?: number };

/** What its reply costs if a lower limit cuts it off. */
export const stakeOf = ({ quote, maxTokens }: Request): number =>
  quote && maxTokens && maxTokens < quote.most ? maxTokens * quote.tokenUsd : 0;

/** Nothing if the request has to wait until money comes back. */
export function findTerms(request: Request, circumstances: Circumstances): Terms | undefined {
  const { quote, until } = request;
  const { room, now, stakedUsd } = circumstances;
  if (!quote) return { pickup: STALE };
  if (room.leftUsd <= LEAST_USD) return { pickup: SPENT };
  if (until <= now) return { pickup: TOO_LATE };

  if (countAffordable(quote, room.leftUsd) < findLeastTokens(quote)) {
    // One request goes live with all that is left, so that a job overshoots by no more than that one.
    const isAllFree = room.leftUsd - room.freeUsd <= LEAST_USD / 4;
    return isAllFree ? { pickup: NO_ROOM, reserveUsd: room.freeUsd } : undefined;
  }
  const maxTokens = chooseMaxTokens(quote, circumstances);
  const reserveUsd = quote.inputUsd + maxTokens * quote.tokenUsd;
  if (reserveUsd > room.freeUsd + LEAST_USD) return undefined;
  const stake = stakeOf({ ...request, maxTokens });
  const isTooRisky = stake > 0 && stakedUsd > 0 && stakedUsd + stake > room.jobLeftUsd * MAX_STAKED_SHARE;
  return isTooRisky ? undefined : { maxTokens, reserveUsd };
}

/** Twice the usual length, or more if its share of the money allows. Until a length is known, the request's own limit. */
function chooseMaxTokens(quote: Quote, { room, sharers, usualTokens, stakedUsd }: Circumstances): number {
  const likely = Math.max(findLeastTokens(quote), 2 * (usualTokens ?? quote.most));
  const spareUsd = Math.min(room.freeUsd / 2, room.jobLeftUsd * MAX_STAKED_SHARE - stakedUsd);
  const wanted = Math.max(likely, countAffordable(quote, spareUsd / sharers));
  return Math.min(wanted, quote.most, countAffordable(quote, room.leftUsd));
}

const findLeastTokens = ({ least, most }: Quote) => Math.min(most, Math.max(least, LEAST_TOKENS));

/** How many tokens of a reply `usd` pays for, after the input. */
function countAffordable({ inputUsd, tokenUsd }: Quote, usd: number): number {
  if (usd < inputUsd) return 0;
  return tokenUsd > 0 ? Math.floor((usd - inputUsd) / tokenUsd) : Infinity;
}
