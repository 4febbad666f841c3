// The mock model's limit on requests: a bucket that refills steadily, as the Messages API's does.
import { sendJson } from './reply.js';

/** These limits are reported, but never reached. */
const TOKENS_PER_MINUTE = { 'input-tokens': 20_000_000, 'output-tokens': 4_000_000, tokens: 24_000_000 };

export class RateLimit {
  tally = { accepted: 0, refused: 0 };
  #left;
  #filledAt;

  /** The bucket holds `burst` requests. Without `hasHeaders`, a 429 is all that a client learns. */
  constructor({ perMinute, burst, hasHeaders = true }, now = Date.now()) {
    Object.assign(this, { perMinute, burst, hasHeaders });
    this.#left = burst;
    this.#filledAt = now;
  }

  /** Counts one request, and gives the headers for its response. */
  take(now = Date.now()) {
    const msEach = 60_000 / this.perMinute;
    this.#left = Math.min(this.burst, this.#left + (now - this.#filledAt) / msEach);
    this.#filledAt = now;
    const isAccepted = this.#left >= 1;
    if (isAccepted) this.#left--;
    this.tally[isAccepted ? 'accepted' : 'refused']++;
    if (!this.hasHeaders) return { isAccepted, headers: {} };

    const fullAt = now + (this.burst - this.#left) * msEach;
    const headers = describeLimit('requests', this.perMinute, Math.floor(this.#left), fullAt);
    for (const [name, limit] of Object.entries(TOKENS_PER_MINUTE)) {
      Object.assign(headers, describeLimit(name, limit, limit, now));
    }
    if (!isAccepted) headers['retry-after'] = Math.ceil(((1 - this.#left) * msEach) / 1000);
    return { isAccepted, headers };
  }

  /** Whether the request may go on. If not, it has been answered. */
  admit(response) {
    const { isAccepted, headers } = this.take();
    for (const [name, value] of Object.entries(headers)) response.setHeader(name, value);
    if (isAccepted) return true;
    const message = `This request would exceed the rate limit of ${this.perMinute} requests per minute.`;
    response.statusCode = 429;
    sendJson(response, { type: 'error', error: { type: 'rate_limit_error', message } });
    return false;
  }
}

const describeLimit = (name, limit, remaining, fullAt) => ({
  [`anthropic-ratelimit-${name}-limit`]: limit,
  [`anthropic-ratelimit-${name}-remaining`]: remaining,
  [`anthropic-ratelimit-${name}-reset`]: new Date(Math.ceil(fullAt / 1000) * 1000).toISOString().replace('.000', ''),
});
