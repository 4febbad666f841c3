/** A table of one-step rows with a deadline and the default budget, through the real scheduler, planner and quotes. */
import { toSeq } from '../../src/jobs/protocol.js';
import { Scheduler } from '../../src/jobs/scheduler.js';
import { findPrices, priceUsage } from '../../src/log/prices.js';
import { emptyState } from '../../src/log/state.js';
import { quoteRequest } from '../../src/model/quote.js';
import { observe, planRequest } from '../../src/model/route/index.js';

const [ROWS, BUDGET, PROMPT] = [2000, 25, 'Is this review friendly? '.repeat(8)];
const [HOUR, ROUND_MS, LIVE_MS] = [3_600_000, 600_000, 2000];

class Table {
  now = 1000;
  bill = { usd: 0, wasted: 0, live: 0 };
  /** How many message batches there were one after the other. Those that are out together make one round. */
  rounds = 0;
  #runs = new Map();
  #due = [];
  #ids = 0;

  /** `tokensOf` gives the length that a row's reply needs. */
  constructor(model, tokensOf, hours = 24) {
    const items = Array.from({ length: ROWS }, (_, n) => ({ id: String(n) }));
    this.scheduler = new Scheduler({ items, concurrency: 10, usd: BUDGET, deadline: hours * HOUR }, this.now);
    const params = { cache_control: { type: 'ephemeral' } };
    const limits = { context: 1e6 };
    this.spec = { name: 'clerk', model, prices: findPrices(model), tools: [], params, maxTokens: 32_000, limits };
    this.tokensOf = tokensOf;
  }

  async play() {
    const { scheduler } = this;
    const { ledger, pool } = scheduler;
    let back = 0;
    while (!scheduler.isDone()) {
      const grants = [...ledger.answer(), ...scheduler.launch(this.now)];
      const outlook = scheduler.outlook('job', this.now);
      for (const grant of grants) await this.#goOn(grant, outlook);
      for (const submission of pool.submit(this.now, scheduler.queue.length, () => `tracker${++this.#ids}`)) {
        const round = back + 1;
        this.rounds = Math.max(this.rounds, round);
        this.#after(ROUND_MS, () => {
          back = Math.max(back, round);
          this.#collect(submission);
        });
      }
      const wakeAt = Math.min(pool.wakeAt, scheduler.wakeAt(this.now), ...this.#due.map(({ at }) => at));
      if (grants.length > 0 || pool.hasPickups) this.now += 50;
      else if (wakeAt < Infinity) this.now = Math.ceil(wakeAt);
      else break;
      for (const event of this.#due.filter(({ at }) => at <= this.now)) event.action();
      this.#due = this.#due.filter(({ at }) => at > this.now);
    }
    return { ...this.bill, rounds: this.rounds, memo: scheduler.memo(this.now) };
  }

  #after(ms, action) {
    this.#due.push({ at: this.now + ms, action });
  }

  #report(run, status, more) {
    run.seq = Math.max(run.seq + 1, toSeq(this.now));
    const report = { run: run.id, seq: run.seq, status, spent: { usd: run.usd, steps: 0 }, limit: { usd: BUDGET } };
    this.scheduler.take({ ...report, ...more }, this.now);
  }

  async #goOn({ run: asker, id = asker, seq, allowance, pickup, refusal }, whole) {
    const run = this.#runs.get(id) ?? { id, usd: 0, state: { ...emptyState(), spec: this.spec, inbox: [PROMPT] } };
    this.#runs.set(id, Object.assign(run, { seq }));
    if (refusal) return this.#report(run, 'failed', { error: { type: 'BudgetExceeded', message: refusal } });
    if (pickup?.messageBatch) {
      run.usd += run.reply.usd;
      if (!run.reply.isCutOff) return this.#complete(run, true);
      run.state.cutAt = pickup.maxTokens;
    }
    if (!(run.usd < allowance?.usd)) return this.#report(run, 'asking', { wants: 'money' });

    const outlook = { ...whole, trial: this.scheduler.trialOf(id) };
    const canBatch = pickup?.next !== 'live';
    const { marks, batching } = planRequest(run.state, { purpose: 'step', outlook, canBatch, now: this.now });
    run.sent = { marks, at: this.now };
    if (batching) {
      const quote = await quoteRequest({ max_tokens: 32_000, messages: [{ content: PROMPT }] }, run.state);
      const ticket = { id: `request${++this.#ids}`, bytes: 1, kind: {}, quote, ...batching };
      return this.#report(run, 'asking', { wants: 'reply', ticket });
    }
    this.#after(LIVE_MS, () => {
      this.#answer(run, 32_000, 'standard');
      this.bill.live++;
      run.usd += run.reply.usd;
      this.#complete(run, false);
    });
  }

  #answer(run, maxTokens, tier) {
    const needed = this.tokensOf(Number(run.id));
    const usage = { input_tokens: 60, output_tokens: Math.min(needed, maxTokens), service_tier: tier };
    run.reply = { usage, usd: priceUsage(usage, this.spec).usd, isCutOff: needed > maxTokens };
    this.bill.usd += run.reply.usd;
    if (run.reply.isCutOff) this.bill.wasted += run.reply.usd;
    return run.reply;
  }

  #complete(run, isBatched) {
    const made = { ...run.sent, isBatched, endedAt: this.now, usage: run.reply.usage, stop: 'answer' };
    this.#report(run, 'completed', { seen: observe(run.state, made).seen });
  }

  /** As the activity `collectResults`. */
  #collect({ tracker, requests }) {
    const replies = requests.map(({ run, maxTokens }) => this.#answer(this.#runs.get(run), maxTokens, 'batch'));
    const costs = Object.fromEntries(requests.map(({ id }, n) => [id, replies[n].usd]));
    const lengths = replies.map(({ usage, isCutOff }) => usage.output_tokens * (isCutOff ? 4 : 1));
    const usualTokens = lengths.toSorted((a, b) => a - b)[Math.floor(lengths.length * 0.9)];
    this.scheduler.collect({ tracker, messageBatch: tracker, costs, usualTokens });
  }
}

test.each([
  ['claude-sonnet-5-6', 3],
  ['claude-opus-5', 24],
])('2,000 short rows on %s with %i hours take at most three rounds of message batches', async (model, hours) => {
  const { rounds, live, usd, memo } = await new Table(model, () => 50, hours).play();
  expect(memo.counts.completed).toBe(ROWS);
  expect(rounds).toBeLessThanOrEqual(3);
  // Only scouts may go live.
  expect(live).toBeLessThanOrEqual(5);
  expect(memo.usd).toBeCloseTo(usd, 6);
});

test.each([
  [50, 5000],
  [1000, 5000],
])('replies of %i tokens and then of %i neither overshoot the budget nor waste most of it', async (first, later) => {
  const table = new Table('claude-sonnet-5-6', (row) => (row < 200 ? first : later));
  const { usd, wasted, live, memo } = await table.play();
  // The very last of the money goes to a live request, which may overshoot.
  const liveUsd = priceUsage({ input_tokens: 60, output_tokens: later }, table.spec).usd;
  expect(usd).toBeLessThanOrEqual(BUDGET + Math.min(live, 1) * liveUsd);
  expect(wasted).toBeLessThan(BUDGET / 2);
  expect(memo.usd).toBeCloseTo(usd, 6);
  expect(memo.counts.completed === ROWS || memo.stopped?.type === 'BudgetExceeded').toBe(true);
});
