/** Gathers a job's requests into message batches, and holds for each the most that it may cost. */
import type { Pickup } from '../log/pool.js';
import type { Family, Request } from './family.js';
import { MAX_SIZE, toGroups } from './groups.js';
import type { Ledger } from './ledger.js';
import type { Collected, Restored, Submission, Tracked } from './message-batch.js';
import { LEAST_USD } from './room.js';

/** A request spends at most this part of its time here. */
const GATHERING_SHARE = 1 / 50;
const QUIET_MS = 1000;
const RECENT_MS = 600_000;
/** A lower limit would cut off too many replies. */
const LEAST_TOKENS = 512;

const TOO_LATE: Pickup = { reason: 'Its time was up before the budget had room for it.', next: 'again' };
const STALE: Pickup = { reason: 'The agent has changed.', next: 'again' };
const SPENT: Pickup = { reason: 'The budget is spent.', next: 'again' };
const NO_ROOM: Pickup = { reason: 'The rest of the budget is too little for a message batch.', next: 'live' };
const NO_RESULT: Pickup = { reason: 'The message batch has no result for this request.' };

export interface SavedPool {
  tracked: Tracked[];
  usualTokens?: number;
}

type Placed = { family: Family; request: Request };

export class Pool {
  tracked: Tracked[];
  /** Whether a request has to wait until money comes back. */
  lacksMoney = false;
  /** Whether the latest `submit` has handed a request back, so that the ledger has a run to answer. */
  hasPickups = false;
  /** When it next has something to do by the clock. */
  wakeAt = Infinity;
  #usualTokens: number | undefined;
  #gathering: { count: number; changedAt: number; endsAt: number } | undefined;
  #submittedAt: number[] = [];

  constructor(
    private readonly ledger: Ledger,
    { tracked, usualTokens }: SavedPool = { tracked: [] },
  ) {
    this.tracked = tracked;
    this.#usualTokens = usualTokens;
  }

  #list(isWanted: (request: Request) => boolean): Placed[] {
    const placed: Placed[] = [];
    for (const family of this.ledger.families.values()) {
      for (const request of family.requests) if (isWanted(request)) placed.push({ family, request });
    }
    return placed;
  }

  #update({ family, request }: Placed, fields: Partial<Request>): void {
    this.ledger.change(family.top, () => Object.assign(request, fields));
  }

  /** The message batches to submit now, each under an id from `newId`. `coming` requests will want money too. */
  submit(now: number, coming: number, newId: () => string): (Tracked & Pick<Submission, 'requests'>)[] {
    this.hasPickups = false;
    const waiting = this.#list(({ tracker, pickup }) => !tracker && !pickup);
    if (!this.#isDue(waiting, now)) return [];
    const ready = waiting.filter((each, index) => this.#reserve(each, now, waiting.length - index + coming));
    const unserved = waiting.filter(({ request }) => !request.reserveUsd && !request.maxTokens && !request.pickup);
    this.lacksMoney = unserved.length > 0;
    this.wakeAt = unserved.reduce((first, { request }) => Math.min(first, request.until), Infinity);
    if (ready.length === 0) return [];
    this.#submittedAt.push(now);
    this.#gathering = undefined;
    return toGroups(ready, now).map(({ kind, members, until }) => {
      const tracked: Tracked = { tracker: newId(), kind, until, isOut: true };
      this.tracked.push(tracked);
      const requests = members.map(({ family: { top }, request }) => {
        const { id, run, reserveUsd, maxTokens } = Object.assign(request, { tracker: tracked.tracker });
        return { id, run, top, reserveUsd, maxTokens };
      });
      return { ...tracked, requests };
    });
  }

  /** Once no request has come for a while, a message batch is full, or the first has waited long enough. */
  #isDue(waiting: Placed[], now: number): boolean {
    const [first] = waiting;
    if (!first) {
      Object.assign(this, { lacksMoney: false, wakeAt: Infinity });
      this.#gathering = undefined;
      return false;
    }
    const patienceMs = Math.max(QUIET_MS, (first.request.until - now) * GATHERING_SHARE);
    const gathering = (this.#gathering ??= { count: 0, changedAt: now, endsAt: now + patienceMs });
    if (waiting.length > gathering.count) gathering.changedAt = now;
    gathering.count = waiting.length;
    // Requests that trickle in would each get a message batch, so the pool grows more patient with every one.
    this.#submittedAt = this.#submittedAt.filter((at) => at > now - RECENT_MS);
    this.wakeAt = Math.min(gathering.changedAt + QUIET_MS * 1.25 ** this.#submittedAt.length, gathering.endsAt);
    return now >= this.wakeAt || (waiting.length >= MAX_SIZE.requests && !this.lacksMoney);
  }

  /** Holds money for the longest reply that the request may get. Where money is short, that is a shorter one. */
  #reserve(placed: Placed, now: number, sharers: number): boolean {
    const { family, request } = placed;
    const account = family.find(request.run);
    const room = account && this.ledger.findRoom(family, account);
    if (!room) return false;
    const giveUp = (pickup: Pickup, reserveUsd?: number) => {
      this.#update(placed, { pickup, reserveUsd });
      this.hasPickups = true;
      return false;
    };
    if (!request.quote) return giveUp(STALE);
    if (room.leftUsd <= LEAST_USD) return giveUp(SPENT);
    if (request.until <= now) return giveUp(TOO_LATE);

    const { inputUsd, tokenUsd, least, most } = request.quote;
    const afford = (usd: number) => (usd < inputUsd ? 0 : tokenUsd ? Math.floor((usd - inputUsd) / tokenUsd) : most);
    const floor = Math.min(most, Math.max(least, LEAST_TOKENS));
    // Until replies have shown their length, a lower limit might waste the whole budget on replies that are cut off.
    const likely = Math.max(floor, 2 * (this.#usualTokens ?? most));
    const maxTokens = Math.min(most, Math.max(likely, afford(room.freeUsd / sharers / 2)), afford(room.leftUsd));
    // One request goes live with all that is left, so that a job overshoots by no more than that one.
    if (maxTokens < floor) return room.leftUsd - room.freeUsd <= LEAST_USD && giveUp(NO_ROOM, room.freeUsd);
    if (afford(room.freeUsd + LEAST_USD) < maxTokens) return false;
    this.#update(placed, { maxTokens, reserveUsd: inputUsd + maxTokens * tokenUsd });
    return true;
  }

  /** Books what a message batch has cost. False if that is known already. */
  collect({ tracker, messageBatch, costs, usualTokens, failure = NO_RESULT }: Collected): boolean {
    const tracked = this.tracked.find((each) => each.tracker === tracker);
    if (!tracked) return false;
    for (const placed of this.#list((request) => request.tracker === tracker && !request.pickup)) {
      const { id, maxTokens } = placed.request;
      const pickup = messageBatch && id in costs ? { messageBatch, maxTokens } : failure;
      this.#update(placed, { usd: costs[id], reserveUsd: undefined, pickup });
    }
    const { isOut = false } = tracked;
    Object.assign(tracked, { isOut: undefined, messageBatch });
    this.#usualTokens = usualTokens ?? this.#usualTokens;
    return isOut;
  }

  restore({ tracked, requests }: Restored): void {
    const { tracker, kind, until } = tracked;
    this.tracked.push(tracked);
    for (const { top, ...request } of requests) {
      this.ledger.change(top, (family) => family.requests.push({ ...request, tracker, kind, until, bytes: 0 }));
    }
  }

  abandonAll(): void {
    for (const { family } of this.#list(() => true)) this.ledger.change(family.top, () => family.abandonAll());
  }

  /** Brings forward the end of each message batch that nobody waits for, or that would outlast `deadline`. */
  cutShort(now: number, deadline = Infinity): Tracked[] {
    const out = this.tracked.filter(({ isOut, until }) => isOut && until > now);
    const awaited = new Set(
      this.#list(({ isAbandoned }) => out.length > 0 && !isAbandoned).map(({ request }) => request.tracker),
    );
    return out.filter((tracked) => {
      const until = !awaited.has(tracked.tracker) ? now : tracked.until > deadline ? (now + deadline) / 2 : undefined;
      return until !== undefined && Object.assign(tracked, { until });
    });
  }

  /** Forgets, and gives, the message batches whose replies have all been taken. */
  takeFinished(): Tracked[] {
    if (this.tracked.every(({ isOut }) => isOut)) return [];
    const needed = new Set(
      this.#list(({ pickup }) => !pickup || 'messageBatch' in pickup).map(({ request }) => request.tracker),
    );
    const finished = this.tracked.filter(({ tracker, isOut }) => !isOut && !needed.has(tracker));
    this.tracked = this.tracked.filter((each) => !finished.includes(each));
    return finished;
  }

  get hasAnyOut(): boolean {
    return this.tracked.some(({ isOut }) => isOut);
  }

  save(): SavedPool {
    return { tracked: this.tracked, usualTokens: this.#usualTokens };
  }
}
