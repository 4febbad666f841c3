/** Puts a job's requests into message batches, and books what those have cost. The requests are kept in the ledger. */
import type { Pickup } from '../log/pool.js';
import type { Request } from './account.js';
import { type Family, isOut } from './family.js';
import { Gathering } from './gathering.js';
import { MAX_SIZE, toGroups } from './groups.js';
import type { Ledger } from './ledger.js';
import type { Collected, Restored, Submission, Tracked } from './message-batch.js';
import { findTerms, stakeOf } from './reserve.js';

const NO_RESULT: Pickup = { reason: 'The message batch has no result for this request.' };
const NEXT_ROUND: Pickup = { reason: 'The daily budget had no room for it in that message batch.', next: 'again' };

export interface SavedPool {
  tracked: Tracked[];
  usualTokens?: number;
}

interface Placed {
  family: Family;
  request: Request;
}

export class Pool {
  tracked: Tracked[];
  /** Whether a request has to wait until money comes back. */
  lacksMoney = false;
  /** Whether the latest `submit` has handed a request back, so that the ledger has a run to answer. */
  hasPickups = false;
  /** When it next has something to do by the clock. */
  wakeAt = Infinity;
  #usualTokens: number | undefined;
  /** The ledger's version when the waiting requests were last gone through. */
  #triedVersion: number | undefined;
  readonly #gathering = new Gathering();

  constructor(
    private readonly ledger: Ledger,
    { tracked, usualTokens }: SavedPool = { tracked: [] },
  ) {
    this.tracked = tracked;
    this.#usualTokens = usualTokens;
  }

  get hasAnyOut(): boolean {
    return this.tracked.some((tracked) => tracked.isOut);
  }

  /** The message batches to submit now, each under an id from `newId`. `coming` requests will want money too. */
  submit(now: number, coming: number, newId: () => string): (Tracked & Pick<Submission, 'requests'>)[] {
    this.hasPickups = false;
    if (this.#triedVersion === this.ledger.version && now < this.wakeAt) return [];
    const waiting = this.#list(({ tracker, pickup }) => !tracker && !pickup);
    const [first] = waiting;
    if (!first) {
      this.lacksMoney = false;
      this.wakeAt = Infinity;
      this.#gathering.reset();
      return [];
    }
    this.wakeAt = this.#gathering.findDueTime(waiting.length, first.request.until, now);
    const isFull = waiting.length >= MAX_SIZE.requests && !this.lacksMoney;
    if (now < this.wakeAt && !isFull) return [];

    const ready = this.#reserve(waiting, now, coming);
    // Those without money gather anew, or thousands of them would be gone through at each report.
    this.#gathering.reset();
    this.#triedVersion = this.ledger.version;
    if (ready.length > 0) this.#gathering.noteSubmission(now);
    return toGroups(ready, now).map(({ kind, members, until }) => {
      const tracked: Tracked = { tracker: newId(), kind, until, isOut: true };
      this.tracked.push(tracked);
      for (const { request } of members) request.tracker = tracked.tracker;
      return { ...tracked, requests: members.map(toSubmitted) };
    });
  }

  /** Gives the requests that have got their money. */
  #reserve(waiting: Placed[], now: number, coming: number): Placed[] {
    const ready: Placed[] = [];
    let stakedUsd = this.#list(isOut).reduce((sum, { request }) => sum + stakeOf(request), 0);
    this.lacksMoney = false;
    this.wakeAt = Infinity;
    for (const [index, placed] of waiting.entries()) {
      const { family, request } = placed;
      const account = family.find(request.run);
      if (!account) continue;
      const room = this.ledger.findRoom(family, account);
      const sharers = waiting.length - index + coming;
      const terms = findTerms(request, { room, now, sharers, usualTokens: this.#usualTokens, stakedUsd });
      if (!terms) {
        this.lacksMoney = true;
        this.wakeAt = Math.min(this.wakeAt, request.until);
        continue;
      }
      this.#update(placed, terms);
      stakedUsd += stakeOf(request);
      if ('pickup' in terms) this.hasPickups = true;
      else ready.push(placed);
    }
    return ready;
  }

  /** Books what a message batch has cost, and so lets the ledger answer its runs. False if that is known already. */
  collect({ tracker, messageBatch, costs, usualTokens, skipped, failure = NO_RESULT }: Collected): boolean {
    const tracked = this.tracked.find((each) => each.tracker === tracker);
    if (!tracked) return false;
    const returned = this.#list((request) => request.tracker === tracker && isOut(request));
    const unsent = new Set(skipped);
    for (const placed of returned) {
      const { id, maxTokens } = placed.request;
      const pickup = messageBatch && id in costs ? { messageBatch, maxTokens } : unsent.has(id) ? NEXT_ROUND : failure;
      this.#update(placed, { usd: costs[id], reserveUsd: undefined, pickup });
    }
    if (usualTokens !== undefined && returned.length > 0) {
      // Replies that were cut off show no length. Another guess might cut them off again, and be paid again.
      const wasTooLow = returned.some(({ request }) => usualTokens > (request.maxTokens ?? Infinity));
      this.#usualTokens = wasTooLow ? undefined : usualTokens;
    }
    const isNews = !!tracked.isOut;
    tracked.isOut = undefined;
    tracked.messageBatch = messageBatch;
    return isNews;
  }

  /** Takes over a message batch from a ledger that has closed. */
  restore({ tracked, requests }: Restored): void {
    const { tracker, kind, until } = tracked;
    this.tracked.push(tracked);
    for (const { top, ...request } of requests) {
      this.ledger.change(top, (family) => family.requests.push({ ...request, tracker, kind, until, bytes: 0 }));
    }
  }

  abandonAll(): void {
    for (const { family } of this.#list(({ isAbandoned }) => !isAbandoned)) {
      this.ledger.change(family.top, () => family.abandonAll());
    }
  }

  /** Brings forward the end of each message batch that nobody waits for, or that would outlast `deadline`. Gives those. */
  cutShort(now: number, deadline = Infinity): Tracked[] {
    const running = this.tracked.filter((tracked) => tracked.isOut && tracked.until > now);
    if (running.length === 0) return [];
    const awaited = this.#findTrackers(({ isAbandoned }) => !isAbandoned);
    const cut = running.filter(({ tracker, until }) => !awaited.has(tracker) || until > deadline);
    // Half of the time that is left stays for asking live.
    for (const tracked of cut) tracked.until = awaited.has(tracked.tracker) ? (now + deadline) / 2 : now;
    return cut;
  }

  /** Forgets, and gives, the message batches whose replies have all been taken. */
  takeFinished(): Tracked[] {
    if (this.tracked.every((tracked) => tracked.isOut)) return [];
    const needed = this.#findTrackers(({ pickup }) => !pickup || 'messageBatch' in pickup);
    const finished = this.tracked.filter((tracked) => !tracked.isOut && !needed.has(tracked.tracker));
    this.tracked = this.tracked.filter((tracked) => !finished.includes(tracked));
    return finished;
  }

  save(): SavedPool {
    return { tracked: this.tracked, usualTokens: this.#usualTokens };
  }

  #list(isWanted: (request: Request) => boolean): Placed[] {
    const placed: Placed[] = [];
    for (const family of this.ledger.families.values()) {
      for (const request of family.requests) if (isWanted(request)) placed.push({ family, request });
    }
    return placed;
  }

  #findTrackers(isWanted: (request: Request) => boolean): Set<string | undefined> {
    return new Set(this.#list(isWanted).map(({ request }) => request.tracker));
  }

  #update({ family, request }: Placed, fields: Partial<Request>): void {
    this.ledger.change(family.top, () => Object.assign(request, fields));
  }
}

function toSubmitted({ family: { top }, request }: Placed): Submission['requests'][number] {
  const { id, run, reserveUsd, maxTokens, days } = request;
  return { id, run, top, reserveUsd, maxTokens, days };
}
