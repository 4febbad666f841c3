/** One job: its runs, its ledger, the network between them, and people who interfere. It knows the real bill. */
import { Api } from './api.js';
import { Clock } from './clock.js';
import { BatchHost, LoneHost } from './host.js';
import { MAX_LIVE_USD, QUOTE, Run } from './run.js';

const ROUNDING_USD = 1e-6;
const MAX_OPEN_REQUESTS = 16;
const MAX_BATCHED_USD = QUOTE.inputUsd + QUOTE.most * QUOTE.tokenUsd;
const MAX_EVENTS = 200_000;
const DAY = 86_400_000;

const sum = (list, measure) => list.reduce((all, each) => all + measure(each), 0);
const billOf = (runs) => sum(runs, ({ billedUsd }) => billedUsd);

export class World {
  runs = new Map();
  open = new Set();
  api = new Api(this);
  host;
  /** What the ledger's host keeps in its memo. */
  tracked = [];
  memoUsd = 0;
  isGenerous = false;
  /** Money that a ledger cannot know of for a while, and money that it never can. See `#loseSightOf`. */
  #unseenUsd = 0;
  #unknowableUsd = 0;
  #ids = 0;

  constructor(scenario) {
    const { seed, rows, usd, steps, concurrency, dropShare, mishaps } = scenario;
    Object.assign(this, { scenario, usd, concurrency, clock: new Clock(seed), isBatch: rows > 0 });
    this.losesMessages = dropShare > 0 || mishaps.some(({ kind }) => kind === 'loseLedger');
    const limit = () => (this.isBatch ? { usd: this.clock.pick([0.5, 25, 25]), steps } : { usd, steps });
    this.tops = Array.from({ length: rows || 1 }, (_, n) => new Run(this, `row${n}`, limit()));
  }

  newId = (prefix) => `${prefix}${++this.#ids}`;

  check(property, holds, fault) {
    if (!holds) throw new Error(`${property}: ${fault}`);
  }

  /** Lets the job run until nothing moves. Then lifts its limits, and resumes it until all its rows have completed. */
  play() {
    for (const { kind, atMs } of this.scenario.mishaps) this.clock.after(atMs, () => this.mishaps[kind]());
    if (this.isBatch) this.host = new BatchHost(this, {});
    else this.tops[0].start();
    this.#settle();
    this.isGenerous = true;
    this.usd = 1e4;
    for (const run of this.runs.values()) run.limit = { usd: 1e4 };
    this.mishaps.resumeJob();
    this.#settle();
    for (const { id, end } of this.tops) this.check('answers', end?.status === 'completed', `${id} did not complete`);
  }

  #settle() {
    const until = this.clock.now + 2 * DAY;
    for (let events = 0; this.#advanceRuns() && this.clock.tick() && this.clock.now < until; events++) {
      this.check('answers', events < MAX_EVENTS, 'the job goes round in circles');
    }
    const askers = [...this.open].map(({ id, execution }) => `${id} (${execution.wants ?? 'open'})`);
    this.check('answers', askers.length === 0, `these wait for ever: ${askers.join(', ')}`);
    this.check('answers', !this.host, 'the ledger never closes');
  }

  #advanceRuns() {
    for (let hasMoved = true; hasMoved;) {
      hasMoved = false;
      for (const { execution } of this.open) while (execution.advance()) hasMoved = true;
      if (hasMoved) this.#checkWork();
    }
    return true;
  }

  // The properties.

  #checkWork() {
    const active = [...this.open].filter(({ execution }) => !execution.isCancelled);
    const busy = active.filter(({ execution: { busy } }) => busy.tools + busy.requests > 0);
    const rows = new Set(busy.map(({ top }) => top));
    this.check('slots', rows.size <= this.concurrency, `${rows.size} rows work in ${this.concurrency} slots`);
    for (const top of rows) {
      const open = sum(busy, (run) => (run.top === top ? run.execution.busy.requests : 0));
      this.check('money', open <= MAX_OPEN_REQUESTS, `${top.id} has ${open} live requests open`);
    }
  }

  /** Puts a cost on the real bill, and holds that against each limit above the run. */
  charge(run, usd) {
    run.billedUsd += usd;
    for (let above = run; above; above = above.parent) this.#checkLimit(above.id, [above], above.limit.usd);
    if (this.isBatch) this.#checkLimit('the batch', this.tops, this.usd);
    return usd;
  }

  /** A frugal run's live requests never pass its allowance. Then nothing at all may be overshot. */
  #checkLimit(owner, tops, limit = Infinity) {
    const trees = tops.map(({ tree }) => tree);
    const places = trees.map(({ length }) => Math.min(length, MAX_OPEN_REQUESTS)).toSorted((a, b) => b - a);
    const requests = this.scenario.isFrugal ? 0 : sum(places.slice(0, this.concurrency), Number);
    const bill = billOf(trees.flat());
    const most = limit + requests * MAX_LIVE_USD + this.#unseenUsd + ROUNDING_USD;
    this.check('money', bill <= most, `${owner} has spent ${bill} of ${limit}`);
  }

  checkLedger({ usd }) {
    const bill = billOf([...this.runs.values()]);
    this.check('money', usd <= bill + ROUNDING_USD, `the ledger has ${usd}, and the bill is only ${bill}`);
  }

  closeHost() {
    const { host, tops } = this;
    this.#dropHost();
    const runs = [...this.runs.values()];
    // A batch that is cancelled does not wait for its message batches.
    if (runs.some(({ isOpen }) => isOpen) || this.api.hasAnyOut || host.pool.hasAnyOut) return;
    const isComplete = tops.every(({ end }) => end?.status === 'completed');
    if (!isComplete && this.losesMessages) return;
    const least = billOf(runs) - (isComplete ? this.#unknowableUsd : this.#unseenUsd) - ROUNDING_USD;
    this.check('money', host.ledger.usd >= least, `the ledger ends with ${host.ledger.usd} of ${billOf(runs)}`);
    if (!this.isBatch || !this.isGenerous) return;
    const { counts } = host.scheduler.memo(this.clock.now);
    const isRight = counts.completed === tops.length && sum(Object.values(counts), Number) === tops.length;
    this.check('answers', isRight, `${tops.length} rows are counted as ${JSON.stringify(counts)}`);
  }

  // The network.

  /** Calls `deliver` never, once or twice, each time after a delay of its own. */
  #transmit(deliver) {
    const { clock, scenario } = this;
    const delay = () => clock.upTo(clock.chance(0.2) ? scenario.maxDelayMs : 20);
    if (!clock.chance(scenario.dropShare)) clock.after(delay(), () => deliver({ isCopy: false }));
    if (clock.chance(scenario.repeatShare)) clock.after(delay(), () => deliver({ isCopy: true }));
  }

  /** If its ledger has closed, a run that still stands by its report opens it again. */
  sendReport(execution, report) {
    const { host } = this;
    this.#transmit(({ isCopy }) => {
      if (host && !host.isClosed) host.hear(report);
      else if (!isCopy && !execution.end && execution.seq === report.seq) this.#openHost().hear(report);
    });
  }

  sendNotice(notice) {
    const run = this.runs.get(notice.run);
    if (notice.allowance) run.allowedUsd = Math.max(run.allowedUsd, notice.allowance.usd);
    this.#transmit(() => run.isOpen && run.execution.hear(notice));
    if (!run.parent) this.host?.watch(run, notice.seq);
  }

  /** A tracker tries until a ledger has heard it. */
  sendCollected(collected) {
    this.clock.after(this.clock.upTo(this.scenario.maxDelayMs), () => {
      const isUnheard = this.tracked.some(({ tracker, isOut }) => isOut && tracker === collected.tracker);
      if (isUnheard) this.#openHost().hearCollected(collected);
    });
    this.#transmit(() => this.host?.hearCollected(collected));
  }

  noteClose(run) {
    this.open.delete(run);
    if (!run.parent) this.host?.watch(run);
  }

  #openHost() {
    return (this.host ??= this.isBatch ? new BatchHost(this, { lendsOnly: {} }) : new LoneHost(this));
  }

  #dropHost() {
    this.host.isClosed = true;
    this.host = undefined;
  }

  // What people do.

  cancel(run) {
    if (run.isOpen) run.execution.isCancelled = true;
  }

  /**
   * Sub-agents below a run that is terminated cannot tell it what they have spent, and their own last reports may be
   * late. If the stopped run is itself a sub-agent, nobody resumes them, and it is open whether they took their replies.
   */
  #loseSightOf(run, isTerminated) {
    const subagents = run.tree.filter(({ parent, isOpen }) => parent && isOpen);
    const untold = (each) => each.untoldUsd + each.execution.busy.requests * MAX_LIVE_USD;
    const untoldUsd = isTerminated ? sum(subagents, untold) : 0;
    const repliesUsd = run.parent ? sum(run.tree, ({ ticket }) => (ticket ? MAX_BATCHED_USD : 0)) : 0;
    this.#unseenUsd += untoldUsd + repliesUsd;
    if (run.parent) this.#unknowableUsd += sum(run.tree, (each) => (each.execution ? untold(each) : 0)) + repliesUsd;
  }

  #pickTop(isWanted) {
    return this.clock.pick(this.tops.filter(({ end }) => end && isWanted(end.status)));
  }

  mishaps = {
    cancel: () => {
      const run = this.clock.pick([...this.open]);
      if (!run) return;
      this.#loseSightOf(run, false);
      this.cancel(run);
    },
    terminate: () => {
      const run = this.clock.pick([...this.open]);
      if (!run) return;
      this.#loseSightOf(run, true);
      run.execution.terminate();
    },
    resume: () => this.#pickTop((status) => status !== 'completed')?.start(),
    message: () => {
      const run = this.#pickTop((status) => status === 'completed');
      if (!run) return;
      run.stepsLeft = 2;
      run.start();
    },
    cancelJob: () => (this.isBatch ? this.host?.cancel() : this.cancel(this.tops[0])),
    resumeJob: () => {
      if (!this.isBatch) this.mishaps.resume();
      else if (this.host) this.host.resume();
      else this.host = new BatchHost(this, { resumes: true });
    },
    /** The next ledger cannot know what this one has granted, until each run has answered its roll call. */
    loseLedger: () => {
      if (!this.host) return;
      this.#dropHost();
      for (const run of this.open) {
        const openUsd = run.execution.busy.requests * MAX_LIVE_USD + (run.ticket ? MAX_BATCHED_USD : 0);
        this.#unseenUsd += run.untoldUsd + Math.max(0, run.allowedUsd - run.spent.usd) + openUsd;
      }
    },
  };
}
