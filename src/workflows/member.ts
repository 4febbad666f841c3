/** A run's side of its job's ledger. A run that has no batch, parent, sub-agent or batched request never uses it. */
import { CancellationScope, condition, defineSignal, setHandler, sleep, workflowInfo } from '@temporalio/workflow';
import { backOff } from '../common/backoff.js';
import { type Answer, ledgerOf, type Notice, type Report, toSeq } from '../jobs/protocol.js';
import { describeRun } from '../jobs/report.js';
import { findOwnRequest } from '../log/approvals.js';
import type { Parent, RunInput } from '../log/input.js';
import type { Outlook } from '../log/route.js';
import type { Budget } from '../log/spec.js';
import type { OpenCall, RunState } from '../log/state.js';
import { addTally, type Tally } from '../log/tally.js';
import { ASK_AGAIN_MS, RESEND, schedule, signal } from './schedule.js';

/** A run that waits longer for a timer gives its slot to another. */
const LONG_WAIT_MS = 60_000;
const GONE = 'Its batch is gone. Give this run a budget of its own with --max-usd.';

interface RunSoFar {
  id: string;
  input: RunInput;
  state: RunState;
  answering: Set<OpenCall>;
}

export class Member {
  /** The totals that the run may reach before it has to ask again. */
  allowance: Partial<Budget> | undefined;
  outlook: Outlook | undefined;
  /** The number of its latest report, or of the grant that it was started with. */
  seq: number | undefined;
  readonly #top: string;
  readonly #batch: string | undefined;
  #hasSlot: boolean;
  #wants: Report['wants'];
  #isEnding = false;
  #answer: Answer | undefined;
  #question: Promise<Answer> | undefined;
  /** What the ledger takes the run to be doing, and what it has been told of its requests. */
  #told = 'working';
  #toldSeen: Tally = {};

  constructor(private readonly run: RunSoFar) {
    const { parent, batch, grant, outlook } = run.input;
    this.#top = parent?.top ?? run.id;
    this.#batch = batch ?? parent?.batch;
    this.#hasSlot = !this.#batch || !!grant?.hasSlot;
    this.outlook = outlook;
    this.seq = grant?.seq;
    this.allowance = grant?.allowance;
  }

  /** Call this once the state has all that the run inherits. Temporal keeps the notices until then. */
  listen(): void {
    const { state, input } = this.run;
    this.#toldSeen = state.seen;
    // Whoever started the run has planned its first request, and asked for the reply.
    if (input.prepared?.some(({ type }) => type === 'queued')) this.#wants = 'reply';
    setHandler(defineSignal<[Notice]>('notice'), (notice) => {
      if (notice && 'isRollCall' in notice) void this.#answerRollCall();
      else if (this.#wants && notice?.seq === this.seq) this.#take(notice);
    });
  }

  /** Whether it spends money that is not its own to count. */
  get borrows(): boolean {
    return !!(this.#batch ?? this.run.input.parent);
  }

  /** What the next execution goes on with. */
  get grant(): RunInput['grant'] {
    return this.seq === undefined ? undefined : { seq: this.seq, allowance: this.allowance, hasSlot: this.#hasSlot };
  }

  async needSlot(): Promise<void> {
    if (!this.#hasSlot) await this.ask('slot');
  }

  /** Calls that ask together share one question. `label` names the wait in the Temporal UI. */
  ask(wants: NonNullable<Report['wants']>, label?: string): Promise<Answer> {
    return (this.#question ??= this.#ask(wants, label).finally(() => (this.#question = this.#answer = undefined)));
  }

  async #ask(wants: Report['wants'], summary?: string): Promise<Answer> {
    if (!this.#wants && !this.#answer) {
      this.#wants = wants;
      await this.#report();
    }
    for (let asked = 1; !this.#answer; asked++) {
      const isAnswered = await condition(() => !!this.#answer, backOff(asked, ASK_AGAIN_MS), { summary });
      if (!isAnswered) await this.#send(this.#describe());
    }
    return this.#answer;
  }

  #take(answer: Answer): void {
    this.#answer = answer;
    this.#wants = undefined;
    this.#hasSlot = true;
    this.#told = 'working';
    if ('refusal' in answer) return;
    this.allowance = answer.allowance;
    if (answer.outlook && !this.#hasOwnBudget) this.outlook = answer.outlook;
  }

  get #hasOwnBudget(): boolean {
    return !!this.run.input.batch && this.run.state.budget.usd !== undefined;
  }

  /** Announces a sub-agent before it starts. Its family keeps its slot until the parent goes on. */
  async delegate<T>(start: (place: Pick<Parent, 'top' | 'batch' | 'seq'>) => Promise<T>): Promise<T> {
    const announced = this.#report();
    const seq = this.seq ?? 0;
    await announced;
    const result = await start({ top: this.#top, batch: this.#batch, seq });
    // One that failed may have been stopped while it waited, and then had no slot to hand back.
    this.#hasSlot = true;
    return result;
  }

  /** Reports if the run has begun or ceased to wait, or a sub-agent has ended. */
  update(): void {
    const isInUse = this.borrows || this.seq !== undefined;
    if (isInUse && !this.#wants && this.#summarise() !== this.#told) void this.#report();
  }

  /** The batch watches a row that has a slot. If that completes, its last report goes in its result. */
  get isWatched(): boolean {
    return !!this.run.input.batch && this.#hasSlot;
  }

  get lastReport(): { report: Report } | undefined {
    return this.isWatched ? { report: this.#describe() } : undefined;
  }

  async leave(): Promise<void> {
    this.#isEnding = true;
    this.#wants = undefined;
    if (this.borrows || this.seq !== undefined) await this.#report();
  }

  /** A message has come at the last moment. */
  stay(): void {
    if (!this.#isEnding) return;
    this.#isEnding = false;
    this.#hasSlot = !this.#batch;
  }

  async #answerRollCall(): Promise<void> {
    // A batch that has stopped closes while its runs wait, and would otherwise be opened again and again.
    await this.#report({ opensLedger: this.#status !== 'waiting' });
    for (const { run, isAwaited } of this.#subagents) {
      if (isAwaited) void signal(run, 'notice', { run, isRollCall: true } satisfies Notice);
    }
  }

  get #subagents(): NonNullable<Report['subagents']> {
    const { state, answering } = this.run;
    return state.calls.flatMap((call) => {
      const { subagent: run, spent } = call;
      return run ? { run, usd: spent?.spend.usd ?? 0, steps: spent?.steps ?? 0, isAwaited: answering.has(call) } : [];
    });
  }

  get #status(): Report['status'] {
    if (this.#isEnding) return 'ending';
    if (this.#wants) return 'asking';
    const { state, answering } = this.run;
    const isIdle = answering.size > 0 && [...answering].every((call) => isWaiting(state, call));
    return isIdle || !this.#hasSlot ? 'waiting' : 'working';
  }

  #summarise(): string {
    return [this.#status, ...this.#subagents.map(({ run, isAwaited }) => isAwaited && run)].join(' ');
  }

  #describe(): Report {
    const { id, input, state } = this.run;
    const subagents = this.#subagents;
    return {
      ...describeRun(id, state),
      seq: this.seq ?? 0,
      parent: input.parent && { run: input.parent.id, top: this.#top, seq: input.parent.seq ?? 0 },
      status: this.#status,
      wants: this.#wants,
      ...(this.#hasOwnBudget && { hasOwnBudget: true }),
      ...(subagents.length > 0 && { subagents }),
      ...(input.batch && { seen: this.#listNews() }),
    };
  }

  #listNews(): Tally {
    const news = Object.entries(addTally(this.run.state.seen, this.#toldSeen, -1));
    return Object.fromEntries(news.filter(([, sum]) => sum !== 0));
  }

  #report({ opensLedger = true } = {}): Promise<void> {
    this.seq = Math.max((this.seq ?? 0) + 1, toSeq(Date.now()));
    const report = this.#describe();
    this.allowance = undefined;
    this.#told = this.#summarise();
    this.#toldSeen = this.run.state.seen;
    if (this.#batch && report.status === 'waiting') this.#hasSlot = false;
    return this.#send(report, opensLedger);
  }

  /** A ledger that has closed is opened again. One that is open refuses a signal only while it has too many. */
  #send(report: Report, opensLedger = true): Promise<void> {
    const [job, ledger] = [this.#batch ?? this.#top, this.#batch ?? ledgerOf(this.#top)];
    const isEnd = report.status === 'ending';
    const mostTries = isEnd && !this.run.input.batch ? 0 : isEnd || !opensLedger ? RESEND.tries : Infinity;
    return CancellationScope.nonCancellable(async () => {
      for (let tries = 0; !(await signal(ledger, 'report', report)) && tries < mostTries; tries++) {
        if (report.seq !== this.seq && tries > 0) return;
        if (tries > 1) await sleep(backOff(tries, RESEND));
        if (!opensLedger || (await schedule('openLedger', { job, ledger }, 'Open the ledger'))) continue;
        if (this.#wants) this.#take({ run: workflowInfo().workflowId, seq: report.seq, refusal: GONE });
        return;
      }
    });
  }
}

function isWaiting(state: RunState, call: OpenCall): boolean {
  const { phase } = call;
  if (phase?.type === 'sleep' || phase?.type === 'postponed') return phase.until - Date.now() > LONG_WAIT_MS;
  const request = findOwnRequest(state, call);
  return phase?.type === 'delegated' || (!!request && !request.decision);
}
