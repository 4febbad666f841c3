/** A run, as `src/workflows/agent-run.ts` and `member.ts` make it behave towards its ledger. */
import { toSeq } from '../../../src/jobs/protocol.js';

export const QUOTE = { inputUsd: 0.02, tokenUsd: 1e-5, least: 0, most: 20_000 };
export const MAX_LIVE_USD = 0.3;
const MINUTE = 60_000;
const NOTHING = { usd: 0, steps: 0 };

class Stop extends Error {}
class Cancel extends Error {}

/** What outlasts an execution: the log. */
export class Run {
  spent = NOTHING;
  stepsLeft = 0;
  calls = [];
  subagents = [];
  ticket;
  hasAnswered;
  execution;
  /** How the present step has fared in message batches. */
  tries = { tickets: 0, failures: 0, cutAt: 0 };
  /** What the API has charged for its own requests, and the most that a ledger has allowed it. */
  billedUsd = 0;
  allowedUsd = 0;

  constructor(world, id, limit, parent) {
    Object.assign(this, { world, id, limit, parent, top: parent?.top ?? this, depth: parent ? parent.depth + 1 : 0 });
    this.stepsLeft = world.clock.upTo(parent ? 2 : 4);
    world.runs.set(id, this);
  }

  get isOpen() {
    return !!this.execution && !this.execution.end;
  }

  get end() {
    return this.execution?.end;
  }

  /** Itself and all below it. */
  get tree() {
    return [this, ...this.subagents.flatMap((each) => each.tree)];
  }

  /** What a sub-agent has spent and its parent has not heard of. */
  get untoldUsd() {
    const call = this.parent?.calls.find(({ subagent }) => subagent === this);
    return call ? this.spent.usd - call.counted.usd : 0;
  }

  start(input = {}) {
    this.execution = new Execution(this, input);
    this.world.open.add(this);
  }

  add(usd, steps) {
    this.spent = { usd: this.spent.usd + usd, steps: this.spent.steps + steps };
  }

  count(call) {
    const { spent } = call.subagent;
    this.add(spent.usd - call.counted.usd, spent.steps - call.counted.steps);
    call.counted = spent;
  }

  takeReply(usd) {
    const { clock, scenario, runs } = this.world;
    this.add(usd, 1);
    this.tries = { tickets: 0, failures: 0, cutAt: 0 };
    if (--this.stepsLeft === 0) return;
    const mayDelegate = scenario.fanOut > 0 && this.depth < 2 && runs.size < 50 && clock.chance(0.6);
    const count = mayDelegate ? clock.upTo(this.parent ? 3 : scenario.fanOut) : 0;
    this.calls = Array.from({ length: count }, () => ({ delegates: true, counted: NOTHING }));
    if (count === 0 || clock.chance(0.3)) this.calls.push({ needsApproval: clock.chance(0.5) });
    if (clock.chance(0.2)) this.calls.push({ needsApproval: true });
  }

  describe(isAwaited = (_call) => false) {
    const subagents = this.calls
      .filter(({ subagent }) => subagent)
      .map((call) => ({ run: call.subagent.id, ...call.counted, isAwaited: isAwaited(call) }));
    const { id: run, spent, limit, ticket, hasAnswered } = this;
    return { run, spent, limit, ticket, hasAnswered, ...(subagents.length > 0 && { subagents }) };
  }
}

/** Its threads are generators, which yield the condition that they wait for. */
class Execution {
  end;
  isCancelled = false;
  /** How many of its tools and live requests are running. */
  busy = { tools: 0, requests: 0 };
  wants;
  #answer;
  #told = 'working';
  #isEnding = false;
  #answering = new Set();
  #threads = [];

  constructor(run, { grant, parentSeq }) {
    Object.assign(this, { run, parentSeq, world: run.world, clock: run.world.clock });
    this.inBatch = run.world.isBatch;
    this.borrows = this.inBatch || !!run.parent;
    this.hasSlot = !this.inBatch || !!grant;
    this.seq = grant?.seq;
    this.allowance = grant?.allowance;
    this.#spawn(this.#main());
  }

  #spawn(steps) {
    this.#threads.push({ steps, isReady: () => true });
  }

  /** False if no thread could go on. */
  advance() {
    const thread = this.#threads.find(({ isReady }) => isReady());
    if (!thread) return false;
    const { done, value } = thread.steps.next();
    if (done) this.#threads = this.#threads.filter((other) => other !== thread);
    else thread.isReady = value;
    return true;
  }

  terminate() {
    for (const { steps } of this.#threads.splice(0)) steps.return();
    for (const { execution } of this.run.subagents) if (execution) execution.isCancelled = true;
    this.#close('cancelled');
  }

  #close(status, error) {
    this.end = { status, error, at: this.clock.now };
    this.world.noteClose(this.run);
  }

  *#until(isOver) {
    yield () => this.isCancelled || isOver();
    if (this.isCancelled) throw new Cancel();
  }

  *#sleep(ms) {
    let isOver = false;
    this.clock.after(ms, () => (isOver = true));
    yield* this.#until(() => isOver);
  }

  *#main() {
    const { run } = this;
    try {
      yield* this.#sleep(this.clock.upTo(200));
      for (yield* this.#answerCalls(); run.stepsLeft > 0; yield* this.#answerCalls()) {
        yield* run.ticket ? this.#takeBatchedReply() : this.#askModel();
      }
      run.hasAnswered = true;
      // The batch watches a row that has a slot.
      if (!this.inBatch || run.parent || !this.hasSlot) this.#leave();
      this.#close('completed');
    } catch (error) {
      if (!(error instanceof Stop || error instanceof Cancel)) throw error;
      this.#leave();
      if (error instanceof Cancel) this.#close('cancelled');
      else this.#close('failed', { type: 'BudgetExceeded', message: error.message });
    }
  }

  *#askModel() {
    const { run, clock, world } = this;
    const isWithin = (limit) => run.spent.usd < (limit.usd ?? Infinity) && run.spent.steps < (limit.steps ?? Infinity);
    if (!isWithin(run.limit)) throw new Stop('Its own budget is spent.');
    if (clock.chance(0.5)) this.#tellParent();
    while (this.borrows && !(this.allowance && isWithin(this.allowance))) {
      const { refusal } = yield* this.#ask('money');
      if (refusal) throw new Stop(refusal);
    }
    if (run.tries.failures < 2 && clock.chance(world.scenario.batchedShare)) return this.#queue();

    let usd = clock.random() * MAX_LIVE_USD;
    if (world.scenario.isFrugal) {
      const most = Math.min(run.limit.usd ?? Infinity, (this.borrows ? this.allowance.usd : undefined) ?? Infinity);
      usd = Math.min(usd, most - run.spent.usd);
    } else {
      this.busy.requests++;
      let isCutOff = true;
      try {
        yield* this.#sleep(clock.upTo(30_000));
        isCutOff = false;
      } finally {
        this.busy.requests--;
        if (isCutOff) run.add(world.charge(run, usd), 0);
      }
    }
    run.takeReply(world.charge(run, usd));
  }

  #queue() {
    const { run, clock, world } = this;
    world.check('answers', ++run.tries.tickets < 30, `${run.id} is sent back to queue its request for ever`);
    const quote = { ...QUOTE, least: 8 * run.tries.cutAt };
    run.ticket = { id: world.newId('request'), until: clock.now + clock.upTo(60 * MINUTE), bytes: 1, quote, kind: {} };
  }

  *#takeBatchedReply() {
    const { run, clock, world } = this;
    const { pickup, refusal } = yield* this.#ask('reply');
    if (refusal) throw new Stop(refusal);
    yield* this.#sleep(clock.upTo(500));
    const { id, until } = run.ticket;
    run.ticket = undefined;
    if (!pickup.messageBatch) {
      if (pickup.next === 'live') run.tries.failures = 2;
      else if (!pickup.next || until <= clock.now) run.tries.failures++;
      return;
    }
    const { usd, isCutOff } = world.api.read(pickup.messageBatch, id);
    if (!isCutOff) return run.takeReply(usd);
    run.add(usd, 0);
    run.tries.cutAt = pickup.maxTokens;
  }

  *#answerCalls() {
    const errors = [];
    for (const call of this.run.calls) {
      this.#answering.add(call);
      this.#spawn(this.#lane(call, errors));
    }
    yield () => this.#answering.size === 0;
    if (errors.length > 0) throw errors[0];
  }

  *#lane(call, errors) {
    try {
      if (!this.hasSlot) yield* this.#ask('slot');
      yield* call.delegates ? this.#delegate(call) : this.#runTool(call);
      this.run.calls = this.run.calls.filter((other) => other !== call);
    } catch (error) {
      errors.push(error);
    }
    this.#answering.delete(call);
    if (this.#answering.size > 0) this.#update();
  }

  *#runTool(call) {
    if (call.needsApproval) {
      call.isGated = true;
      this.#update();
      this.#tellParent();
      yield* this.#sleep(this.clock.upTo(3 * MINUTE));
      call.isGated = call.needsApproval = false;
      if (!this.hasSlot) yield* this.#ask('slot');
    }
    this.busy.tools++;
    try {
      yield* this.#sleep(this.clock.upTo(10_000));
    } finally {
      this.busy.tools--;
    }
  }

  *#delegate(call) {
    const { run, world, clock } = this;
    if (!call.subagent) {
      const limit = clock.chance(0.2) && !world.isGenerous ? { usd: clock.random() } : {};
      call.subagent = new Run(world, world.newId(`${run.id}/`), limit, run);
      run.subagents.push(call.subagent);
    }
    const { subagent } = call;
    yield* this.#until(() => !subagent.isOpen);
    if (subagent.end?.status !== 'completed') {
      this.#report();
      subagent.start({ parentSeq: this.seq });
      yield () => this.isCancelled || !subagent.isOpen;
      if (this.isCancelled) subagent.execution.isCancelled = true;
      yield () => !subagent.isOpen;
      if (subagent.end.status === 'completed') this.hasSlot = true;
      if (this.isCancelled) throw new Cancel();
      if (subagent.end.error) throw new Stop(subagent.end.error.message);
    }
    run.count(call);
  }

  #tellParent() {
    const { parent } = this.run;
    const call = parent?.isOpen && parent.calls.find(({ subagent }) => subagent === this.run);
    if (call) parent.count(call);
  }

  // From here on, it follows `Member`.

  *#ask(wants) {
    if (!this.wants) {
      this.wants = wants;
      this.#answer = undefined;
      this.#report();
      // Where nothing is lost, nobody may depend on asking again.
      if (this.world.losesMessages) this.#askAgain((this.question = {}), MINUTE);
    }
    yield* this.#until(() => this.#answer);
    return this.#answer;
  }

  #askAgain(question, ms) {
    this.clock.after(ms, () => {
      if (this.end || !this.wants || this.question !== question) return;
      this.world.sendReport(this, this.#describe());
      this.#askAgain(question, Math.min(4 * ms, 60 * MINUTE));
    });
  }

  hear(notice) {
    if (notice.isRollCall) {
      this.#report();
      for (const { subagent } of this.#answering) if (subagent) this.world.sendNotice({ ...notice, run: subagent.id });
    } else if (this.wants && notice.seq === this.seq) {
      this.#answer = notice;
      this.wants = undefined;
      this.hasSlot = true;
      this.#told = 'working';
      this.allowance = notice.allowance;
    }
  }

  #update() {
    const isInUse = this.borrows || this.seq !== undefined;
    if (isInUse && !this.wants && this.#summarise() !== this.#told) this.#report();
  }

  #leave() {
    this.#tellParent();
    this.#isEnding = true;
    this.wants = undefined;
    if (this.borrows || this.seq !== undefined) this.#report();
  }

  get #status() {
    if (this.#isEnding) return 'ending';
    if (this.wants) return 'asking';
    const isIdle = this.#answering.size > 0 && [...this.#answering].every((call) => call.subagent || call.isGated);
    return isIdle || !this.hasSlot ? 'waiting' : 'working';
  }

  #summarise() {
    return [this.#status, ...[...this.#answering].flatMap(({ subagent }) => subagent?.id ?? [])].join(' ');
  }

  #describe() {
    const { run, seq, wants, parentSeq } = this;
    const parent = run.parent && { run: run.parent.id, top: run.top.id, seq: parentSeq };
    return { ...run.describe((call) => this.#answering.has(call)), seq, parent, status: this.#status, wants };
  }

  #report() {
    this.seq = Math.max((this.seq ?? 0) + 1, toSeq(this.clock.now));
    const report = this.#describe();
    this.allowance = undefined;
    this.#told = this.#summarise();
    if (this.inBatch && report.status === 'waiting') this.hasSlot = false;
    this.world.sendReport(this, report);
  }
}
