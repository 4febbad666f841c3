/** The workflows that host a ledger, as `src/workflows/job.ts`, `ledger.ts` and `batch.ts` drive it. */
import { Ledger } from '../../../src/jobs/ledger.js';
import { Pool } from '../../../src/jobs/pool.js';
import { hasEnded, toSeq } from '../../../src/jobs/protocol.js';
import { Scheduler } from '../../../src/jobs/scheduler.js';

export const throughJson = (value) => JSON.parse(JSON.stringify(value));

class Host {
  isClosed = false;
  #wakeAt = Infinity;
  #watched = new Set();

  constructor(world) {
    this.world = world;
    this.clock = world.clock;
  }

  restore(resumes) {
    const restored = throughJson(this.world.tracked).map((tracked) => this.world.api.restore(tracked, resumes));
    for (const each of restored) this.pool.restore(each);
    const unbooked = restored.filter(({ tracked, collected }) => tracked.isOut && collected);
    for (const { tracked, collected } of restored) if (!tracked.isOut) this.pool.collect(collected);
    this.scheduler?.countEarlier(this.world.memoUsd);
    for (const { collected } of unbooked) this.pool.collect(collected);
  }

  hear(report) {
    this.take(throughJson(report));
    this.wake();
  }

  hearCollected(collected) {
    this.pool.collect(collected);
    this.wake();
  }

  /** Several messages may come before the workflow's next task. */
  wake(ms = this.clock.upTo(100)) {
    const at = this.clock.now + Math.max(1, Math.ceil(ms));
    if (at >= this.#wakeAt) return;
    this.#wakeAt = at;
    this.clock.after(ms, () => {
      if (this.isClosed || this.#wakeAt !== at) return;
      this.#wakeAt = Infinity;
      this.#work();
    });
  }

  #work() {
    const { world, clock, pool } = this;
    this.serve();
    for (const submission of pool.submit(clock.now, 0, () => world.newId('tracker'))) world.api.submit(submission);
    for (const { tracker, until } of pool.cutShort(clock.now)) world.api.cancel(tracker, until);
    for (const { messageBatch } of pool.takeFinished()) world.api.delete(messageBatch);
    world.tracked = throughJson(pool.tracked);
    world.memoUsd = this.ledger.usd;
    world.checkLedger(this.ledger);
    if (this.isDone) return world.closeHost();
    for (const { top } of this.ledger.open) this.watch(world.runs.get(top));
    this.wake(pool.hasPickups ? 1 : pool.wakeAt - clock.now);
    if (clock.chance(world.scenario.continueShare)) this.continueAsNew();
  }

  /** Learns from Temporal of the end of a top run. */
  watch(run, seq = this.ledger.families.get(run.id)?.find(run.id)?.seq ?? 0) {
    if (!run.end || this.#watched.has(run)) return;
    this.#watched.add(run);
    this.clock.after(this.clock.upTo(this.clock.pick([300, 30_000])), () => {
      this.#watched.delete(run);
      if (this.isClosed || !run.end || (this.world.isBatch && !this.ledger.families.has(run.id))) return;
      const { status, error, at } = run.end;
      this.hear({ ...run.describe(), seq: Math.max(seq + 1, toSeq(at + 1) - 1), status, error });
    });
  }

  sendAnswers() {
    for (const notice of throughJson(this.ledger.answer())) this.world.sendNotice(notice);
  }
}

export class LoneHost extends Host {
  constructor(world) {
    super(world);
    this.#load({});
    this.restore();
    this.top = world.tops[0].id;
    if (world.tracked.length > 0) this.ledger.rollCall(this.top);
    this.wake();
  }

  #load({ ledger, pool }) {
    this.ledger = new Ledger({ concurrency: 1 }, ledger);
    this.pool = new Pool(this.ledger, pool);
  }

  take = (report) => this.ledger.take(report, this.clock.now);
  serve = () => this.sendAnswers();

  get isDone() {
    const family = this.ledger.families.get(this.top);
    return !!family && hasEnded(family) && !this.pool.hasAnyOut;
  }

  continueAsNew() {
    this.#load(throughJson({ ledger: this.ledger.save(), pool: this.pool.save() }));
    this.wake();
  }
}

export class BatchHost extends Host {
  constructor(world, { lendsOnly, resumes }) {
    super(world);
    const { usd, concurrency, tops } = world;
    this.#load({ items: tops.map(({ id }) => ({ id })), usd, concurrency, lendsOnly });
    this.scheduler.queue.rows.splice(0);
    this.scheduler.add(survey(tops), []);
    this.restore(resumes);
    if (resumes) this.scheduler.requeue(this.clock.now);
    this.wake();
  }

  #load(input) {
    this.input = input;
    this.scheduler = new Scheduler(input, this.clock.now);
    this.ledger = this.scheduler.ledger;
    this.pool = this.scheduler.pool;
  }

  take = (report) => this.scheduler.take(report, this.clock.now);

  serve() {
    const { world, scheduler } = this;
    if (scheduler.isCancelled) {
      this.pool.abandonAll();
      for (const { top } of this.ledger.open) world.cancel(world.runs.get(top));
      return;
    }
    this.sendAnswers();
    for (const { id, isRequeued, seq, allowance } of scheduler.launch(this.clock.now)) {
      const run = world.runs.get(id);
      run.allowedUsd = Math.max(run.allowedUsd, allowance.usd);
      if (run.isOpen) world.sendNotice({ run: id, isRollCall: true });
      else if (!run.execution || isRequeued) run.start({ grant: { seq, allowance } });
    }
  }

  get isDone() {
    return this.scheduler.isCancelled ? this.ledger.open.length === 0 : this.scheduler.isDone();
  }

  continueAsNew() {
    if (this.scheduler.isCancelled) return;
    this.#load(throughJson({ ...this.input, carried: this.scheduler.save() }));
    this.wake();
  }

  resume() {
    Object.assign(this.input, { usd: this.world.usd, lendsOnly: undefined });
    this.scheduler.requeue(this.clock.now);
    this.continueAsNew();
  }

  cancel() {
    this.scheduler.isCancelled = true;
    this.wake();
  }
}

/** As the activity `readRows`. */
function survey(tops) {
  const read = { queued: [], runs: [], unread: [], completed: { count: 0, usd: 0, interrupted: 0 } };
  for (const { id, execution, end, spent } of tops) {
    if (!execution) read.queued.push({ id });
    else if (!end) read.runs.push({ run: id, spent, seq: 1, status: 'working' });
    else if (end.status !== 'completed') read.runs.push({ run: id, spent, seq: toSeq(end.at), status: end.status });
    else {
      read.completed.count++;
      read.completed.usd += spent.usd;
    }
  }
  return read;
}
