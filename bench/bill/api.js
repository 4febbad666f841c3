// A model of the API: its prompt cache, its rate limit, its message batches and its bill, at Sonnet 5.6's prices.
// A step with `times` is that of another model, whose prices are so many times those.
import { toGroups } from '../../dist/jobs/groups.js';

const LIFETIME_MS = { '5m': 300_000, '1h': 3_600_000 };
const PER_MILLION = { input: 2, output: 10, read: 0.1, '5m': 2.5, '1h': 4 };
const MIN_CACHED = 512;
const POOL_MS = 5000;
const CANCEL_MS = 30_000;

/** A request is `{ marks, input, earlier, step, cache }`: `earlier` is the input before, and `cache` its run's entries. */
export class Api {
  usd = 0;
  #sharedByModel = new Map();
  #freeAt = 0;
  #pooled = [];

  constructor(clock, job, random) {
    Object.assign(this, { clock, job, random });
    this.limits = { requests: 1000, inputTokens: 2e6, outputTokens: job.outputPerMinute ?? 400_000 };
  }

  live(request, done) {
    const { clock, limits } = this;
    const startAt = Math.max(clock.now, this.#freeAt);
    const { output } = request.step;
    const fresh = request.input - (request.marks.all ? request.earlier : 0);
    this.#freeAt =
      startAt + 60_000 * Math.max(1 / limits.requests, fresh / limits.inputTokens, output / limits.outputTokens);
    clock.after(startAt - clock.now, () => {
      const usage = this.#answer(request, false);
      clock.after(1000 + output * 15, () => done(usage));
    });
  }

  /** `done` gets no usage if the message batch was cancelled before it reached the request. */
  batched(request, { until }, done) {
    if (this.#pooled.push({ request: { ...request, until, bytes: 0 }, done }) > 1) return;
    this.clock.after(POOL_MS, () => {
      for (const { members, until } of toGroups(this.#pooled.splice(0), this.clock.now)) this.#submit(members, until);
    });
  }

  /** Requests are taken up at any time in the second half of the delay, and all results come at its end. */
  #submit(members, until) {
    const { clock } = this;
    const delay = this.job.delayS * 1000 * (0.5 + this.random());
    const cancel = Math.max(0, until - clock.now);
    const end = Math.min(delay, cancel + CANCEL_MS);
    for (const { request, done } of members) {
      const wait = delay * (0.5 + request.step.place / 2);
      let usage;
      if (wait < cancel) clock.after(wait, () => (usage = this.#answer(request, true)));
      clock.after(end, () => done(usage));
    }
  }

  #answer({ marks, input, earlier, step, cache }, isBatched) {
    const { now } = this.clock;
    const { times = 1 } = step;
    const shared = this.#sharedByModel.get(times) ?? new Map();
    this.#sharedByModel.set(times, shared);
    const ends = { shared: this.job.shared, earlier, all: input };
    const marked = Object.keys(ends).filter((at) => marks[at] && ends[at] >= MIN_CACHED);
    const reach = isBatched && step.luck >= this.job.hitRate ? 0 : (ends[marked.at(-1)] ?? 0);
    let [read, found] = [0];
    for (const [tokens, entry] of [...shared, ...cache]) {
      if (tokens <= reach && entry.from <= now && entry.until > now && tokens > read) [read, found] = [tokens, entry];
    }
    // A read renews an entry, and the shared prefix within it, for the lifetime that was paid for.
    for (const entry of [found, found && shared.get(ends.shared)]) {
      if (entry?.until > now) entry.until = now + entry.ms;
    }

    const written = { '5m': 0, '1h': 0 };
    let covered = read;
    for (const at of marked.filter((each) => ends[each] > read)) {
      written[marks[at]] += ends[at] - covered;
      covered = ends[at];
      const entries = at === 'shared' ? shared : cache;
      const old = entries.get(covered)?.until > now ? entries.get(covered) : undefined;
      const ms = Math.max(LIFETIME_MS[marks[at]], old?.ms ?? 0);
      // A live request's entry can be read once its reply begins.
      entries.set(covered, { ms, from: old?.from ?? now + (isBatched ? 0 : 1000), until: now + ms });
    }
    if (cache.size > 4) cache.delete(cache.keys().next().value);

    const tokens = { input: input - covered, output: step.output, read, ...written };
    for (const kind in tokens) this.usd += (tokens[kind] * PER_MILLION[kind] * times * (isBatched ? 0.5 : 1)) / 1e6;
    return {
      input_tokens: tokens.input,
      output_tokens: step.output,
      cache_read_input_tokens: read,
      cache_creation_input_tokens: covered - read,
    };
  }
}
