/** What one worker knows of one model's rate limits. The API's headers tell it what all workers have left. */
import type { ApiUsage } from '../log/prices.js';
import type { PerMinute } from './route/index.js';

const KINDS = ['requests', 'input-tokens', 'output-tokens'] as const;
type Amounts = Record<(typeof KINDS)[number], number>;

/** Requests leave a part of each bucket, for other workers' requests that no header has shown yet. */
const RESERVE = { ofCapacity: 0.6, atMostMs: 15_000 };
/** A request that a person waits for leaves less, so it goes first on every worker. */
const FOREGROUND_SHARE_OF_RESERVE = 0.4;
/** Until a 429 teaches a rate, requests start at this one, which grows while they queue. */
const FIRST_RATE = { perMs: 50 / 1000, burst: 10 };
const MAX_PAUSE_MS = 10_000;
const FORGET_AFTER_MS = 60_000;

export interface PacedRequest {
  /** The estimated size of its input. */
  tokens: number;
  /** It belongs to a batch, so nobody is waiting for it. */
  isBackground: boolean;
}

/** A request that has gone out. */
export interface Sent extends PacedRequest {
  at: number;
  /** All that this worker had taken by then, this request included. */
  taken: Amounts;
}

/** Refills steadily, up to its capacity. Its level may be below zero. */
class Bucket {
  constructor(
    public perMs: number,
    readonly capacity: number,
    private level = capacity,
    private at = Date.now(),
  ) {}

  /** An amount past the capacity has to wait for a full bucket. */
  msUntil(amount: number): number {
    this.take(0);
    return (Math.min(amount, this.capacity) - this.level) / this.perMs;
  }

  take(amount: number): void {
    this.level = Math.min(this.capacity, this.level + (Date.now() - this.at) * this.perMs) - amount;
    this.at = Date.now();
  }
}

export class RateLimit {
  readonly #stated = new Map<keyof Amounts, Bucket>();
  readonly #taken: Amounts = { requests: 0, 'input-tokens': 0, 'output-tokens': 0 };
  /** Moving averages. Tokens that are read from the cache do not count against the limit. */
  readonly #usual = { uncachedShare: 1, outputTokens: 500 };
  #statedAt = 0;
  #sentAt = 0;
  /** The rate of requests that 429s have taught, for a back end without the headers. */
  #learned = new Bucket(FIRST_RATE.perMs, FIRST_RATE.burst);
  #trial = { since: Date.now(), accepted: 0, followsRefusal: false };

  get stated(): PerMinute {
    const [requests, inputTokens, outputTokens] = KINDS.map((kind) => this.#stated.get(kind)).map(
      (bucket) => bucket && Math.round(bucket.perMs * 60_000),
    );
    return { requests, inputTokens, outputTokens };
  }

  /** How long this request has to wait. With `isAlone`, only the limits that the API has stated hold it back. */
  delay(request: PacedRequest, isAlone: boolean): number {
    if (Date.now() - this.#sentAt > FORGET_AFTER_MS) this.#startTrial(new Bucket(FIRST_RATE.perMs, FIRST_RATE.burst));
    const share = request.isBackground ? 1 : FOREGROUND_SHARE_OF_RESERVE;
    return Math.max(this.#statedDelay(request, share), isAlone ? 0 : this.#learned.msUntil(1));
  }

  take(request: PacedRequest): Sent {
    const cost = this.#estimate(request);
    for (const kind of KINDS) {
      this.#taken[kind] += cost[kind];
      this.#stated.get(kind)?.take(cost[kind]);
    }
    this.#learned.take(1);
    this.#sentAt = Date.now();
    return { ...request, at: this.#sentAt, taken: { ...this.#taken } };
  }

  /** The API has begun to answer. */
  accept(sent: Sent, headers: Headers | undefined): void {
    this.#readHeaders(sent, headers);
    const accepted = ++this.#trial.accepted;
    // After a 429 the rate grows slowly at first, so that the next one is far off.
    const growth = this.#trial.followsRefusal ? this.#learned.perMs * Math.min(0.05, accepted / 1500) : 1 / 1000;
    if (this.#learned.msUntil(2) > 0) this.#learned.perMs += growth;
  }

  /** The API has answered with a 429. */
  refuse(sent: Sent, headers: Headers | undefined, retryAfterMs = 1000): void {
    this.#readHeaders(sent, headers);
    const { since, accepted } = this.#trial;
    if (this.#statedDelay(sent, 0) > 0 || sent.at < since) return;
    // Between two 429s the API's bucket goes from empty to empty, so what it accepted is its rate.
    const { perMs } = this.#learned;
    const measured = accepted / Math.max(1, Date.now() - since);
    const next = accepted > 0 ? Math.max(perMs / 4, 0.95 * Math.min(measured, perMs)) : perMs;
    this.#startTrial(new Bucket(next, 2, 1 - next * Math.min(retryAfterMs, MAX_PAUSE_MS)), true);
  }

  /** The reply has ended. */
  count({ tokens }: Sent, usage: ApiUsage): void {
    const uncached = (usage.input_tokens ?? 0) + (usage.cache_creation_input_tokens ?? 0);
    this.#usual.uncachedShare += (uncached / Math.max(1, tokens) - this.#usual.uncachedShare) / 5;
    this.#usual.outputTokens += ((usage.output_tokens ?? 0) - this.#usual.outputTokens) / 5;
  }

  #estimate({ tokens }: PacedRequest): Amounts {
    const { uncachedShare, outputTokens } = this.#usual;
    return { requests: 1, 'input-tokens': tokens * uncachedShare, 'output-tokens': outputTokens };
  }

  #statedDelay(request: PacedRequest, shareOfReserve: number): number {
    const cost = this.#estimate(request);
    const delays = [...this.#stated].map(([kind, bucket]) => {
      const reserve = Math.min(bucket.capacity * RESERVE.ofCapacity, bucket.perMs * RESERVE.atMostMs);
      return bucket.msUntil(cost[kind] + reserve * shareOfReserve);
    });
    return Math.max(0, ...delays);
  }

  #startTrial(bucket: Bucket, followsRefusal = false): void {
    this.#learned = bucket;
    this.#trial = { since: Date.now(), accepted: 0, followsRefusal };
  }

  #readHeaders(sent: Sent, headers: Headers | undefined): void {
    if (!headers || sent.at < this.#statedAt) return;
    this.#statedAt = sent.at;
    // This machine's clock may be wrong, and the server gives its own only to the second.
    const serverTime = Date.parse(headers.get('date') ?? '') || Date.now();
    const now = Math.min(Math.max(Date.now(), serverTime), serverTime + 1000);
    for (const kind of KINDS) {
      const read = (field: string) => headers.get(`anthropic-ratelimit-${kind}-${field}`) ?? '';
      const [limit, remaining] = [Number(read('limit')), Number(read('remaining'))];
      if (!(limit > 0 && remaining >= 0)) continue;
      const perMs = limit / 60_000;
      const missing = Math.max(0, Date.parse(read('reset')) - now) * perMs || 0;
      // `remaining` stops at zero. Only the time until the bucket is full shows a debt.
      const known = remaining === 0 ? this.#stated.get(kind)?.capacity : undefined;
      const capacity = known ?? Math.max(1, Math.min(limit, remaining + missing));
      const level = remaining || Math.min(capacity - missing, kind === 'requests' ? 0 : capacity);
      this.#stated.set(kind, new Bucket(perMs, capacity, level - (this.#taken[kind] - sent.taken[kind]), sent.at));
    }
  }
}
