import { BUDGET } from '../agent/budget.js';
import type { Branch, Patch } from '../agent/workspace.js';
import { UsageError } from '../common/errors.js';
import { shellWord } from '../common/labels.js';
import { checkArgument, checkNoOptions, checkOptions, is } from '../common/options.js';
import { readDeadline, type When } from '../common/time.js';
import { exportRun } from '../history/export.js';
import { countOwnBytes, joinLogs, toEntries } from '../history/lineage.js';
import { getConverter, readStatus } from '../history/live.js';
import { sumUntakenUsd } from '../history/message-batches.js';
import { RunReader, type Snapshot } from '../history/reader.js';
import { findResult, readWhole } from '../history/results.js';
import { needsPerson } from '../log/approvals.js';
import type { Prompt, ResultContent } from '../log/content.js';
import { fold } from '../log/fold.js';
import { buildReport, type RunReport, type RunStatus } from '../log/report.js';
import { loneOutlook } from '../log/route.js';
import type { Budget } from '../log/spec.js';
import { buildTranscript } from '../log/transcript.js';
import { type ModelRequest, stepRequest } from '../model/request.js';
import { markCache } from '../model/route/marks.js';
import { branchChanges, readChanges } from './changes.js';
import { answer, type AnswerOptions, decide, type DecideOptions } from './deciding.js';
import { deleteRuns, type Deletion } from './delete.js';
import { diffRuns, type RunDiff } from './diff.js';
import { type EventOptions, followRounds, type Round, type RoundOptions } from './events.js';
import { fork, FORK_OPTIONS, type ForkOptions } from './fork.js';
import { findHoldups, type Holdup } from './holdups.js';
import { type Link, linkToUi, retryRead } from './link.js';
import type { RunEvent } from './log-events.js';
import { ProgramCalls } from './programs.js';
import { cancel, continueRun, send, type SendOptions } from './steering.js';
import { watch } from './watch.js';

interface ReportOptions {
  /** Reports only so many steps, and reads no more history than they need. `historyBytes` is then what was read. */
  lastSteps?: number;
}

const TEXT = is.required(is.string);
const DECIDE_OPTIONS = { by: is.string, shown: is.object };

/** One run. Each action resolves once it has taken effect. */
export class RunHandle<Output = unknown> {
  readonly #link: Link;
  readonly #reader: RunReader;
  readonly #programs: ProgramCalls;

  constructor(
    link: Link,
    readonly id: string,
    /** Whether the call that returned this handle started the run. */
    readonly isNew = false,
  ) {
    this.#link = link;
    this.#reader = new RunReader(link.temporal, id);
    this.#programs = new ProgramCalls(link.temporal);
  }

  /** The run in the Temporal UI. */
  get url(): string | undefined {
    return linkToUi(this.#link, this.id);
  }

  /** The run as it stands. It needs no worker. */
  async report(options?: ReportOptions): Promise<RunReport<Output>> {
    checkOptions('report()', options, { lastSteps: is.atLeast(0) });
    return this.#reportAt(await this.#reader.snapshot(), options);
  }

  /** Resolves once the run has ended or needs a person. A failed run does not throw. */
  async wait(options: ReportOptions & { signal?: AbortSignal } = {}): Promise<RunReport<Output>> {
    checkOptions('wait()', options, { signal: is.signal, lastSteps: is.atLeast(0) });
    const { signal } = options;
    const read = <T>(work: () => Promise<T>) => retryRead(this.#link, signal ?? this.#link.closed, work);
    for await (const snapshot of watch(this.#link, this.#reader, { signal, maxPauseMs: 500 })) {
      if (!snapshot.ending && !needsPerson(await read(() => this.#reader.state(snapshot)))) continue;
      const report = await read(() => this.#reportAt(snapshot, options));
      if (report.status !== 'running') return report;
    }
    throw new Error('A watch ends only after the run has.');
  }

  /** All that has happened and, as it happens, all that does. Ends with the run. */
  async *events(options: EventOptions = {}): AsyncIterable<RunEvent> {
    checkOptions('events()', options, { fromStep: is.number, signal: is.signal });
    for await (const { logged, live } of this.rounds({ ...options, withPrograms: true })) yield* [...logged, ...live];
  }

  /** The same events, a look at a time, for one who passes them on to many. Not part of the stable interface. */
  rounds(options: RoundOptions): AsyncIterable<Round> {
    return followRounds(this.#link, this.#reader, options);
  }

  /** What an open run is waiting for. */
  async holdups(): Promise<Holdup[]> {
    checkNoOptions('holdups()', arguments[0]);
    const snapshot = await this.#reader.snapshot();
    return findHoldups(this.#link, snapshot, await this.#reader.state(snapshot));
  }

  /** A call's whole result, however little of it the model saw. Name it as `CALL` or `STEP:CALL`. */
  async result(call: string): Promise<ResultContent> {
    checkArgument('result()', 'the call', call, TEXT);
    checkNoOptions('result()', arguments[1]);
    const { current } = await this.#reader.snapshot();
    const result = findResult(await this.#reader.log(current), call);
    return readWhole(getConverter(this.#link.temporal), result);
  }

  /** What the model was sent for that step. For the step after the last, what failed, is being sent or would be. */
  async request(step: number): Promise<ModelRequest> {
    checkArgument('request()', 'the step', step, is.required(is.index));
    checkNoOptions('request()', arguments[1]);
    const { current } = await this.#reader.snapshot();
    const entries = toEntries(await this.#reader.log(current, step - 1));
    const reply = entries.find((entry) => entry.type === 'reply' && entry.step === step);
    const failed = fold(entries).failure && entries.findLast(({ type }) => type === 'discarded' || type === 'overflow');
    const answer = reply ?? failed;
    const { state, items } = buildTranscript(answer ? entries.slice(0, entries.indexOf(answer)) : entries);
    if (state.step !== step - 1 || !state.spec || state.calls.length > 0) {
      throw new UsageError(`The run ${this.id} has no request for step ${step}. See its steps with: longhaul show`);
    }
    const made = reply?.type === 'reply' ? { heard: reply.heard ?? 0, marks: reply.request?.marks } : state.pooled;
    const request = stepRequest({ items, state: { ...state, inbox: state.inbox.slice(0, made?.heard) } });
    if (reply?.type === 'reply' && reply.maxTokens) request.max_tokens = reply.maxTokens;
    return made?.marks ? markCache(request, made.marks) : request;
  }

  /** Reaches a live run at its next step, and continues one that has ended. */
  async send(prompt: Prompt, options: SendOptions = {}): Promise<void> {
    checkOptions('send()', options, { id: is.string, budget: BUDGET });
    return send(this.#link, this.#reader, prompt, options);
  }

  /** `input` replaces the model's. */
  async approve(callId: string, options: DecideOptions & { input?: unknown } = {}): Promise<void> {
    checkArgument('approve()', "the call's id", callId, TEXT);
    checkOptions('approve()', options, { input: is.anything, ...DECIDE_OPTIONS });
    const { input, by, shown } = options;
    return decide(this.#link, this.#reader, { callId, approved: true, input, by }, shown);
  }

  /** Gives an external call its result: a string, any JSON, or `content([...])`. The first answer counts. */
  async answer(callId: string, result: unknown, options: AnswerOptions = {}): Promise<void> {
    checkArgument('answer()', "the call's id", callId, TEXT);
    checkOptions('answer()', options, { isError: is.boolean, by: is.string });
    return answer(this.#link, this.#reader, callId, result, options);
  }

  /** Refuses a call that waits. The model is told, with the reason. */
  async reject(callId: string, reason?: string, options: DecideOptions = {}): Promise<void> {
    checkArgument('reject()', "the call's id", callId, TEXT);
    checkArgument('reject()', 'the reason', reason, is.string);
    checkOptions('reject()', options, DECIDE_OPTIONS);
    const { by, shown } = options;
    return decide(
      this.#link,
      this.#reader,
      { callId, approved: false, reason: reason?.trim() || undefined, by },
      shown,
    );
  }

  /** Gives the status that the run has ended with. It can be resumed. */
  async cancel(): Promise<RunStatus> {
    checkNoOptions('cancel()', arguments[0]);
    await this.#reader.describe();
    await cancel(this.#link, this.id);
    return readStatus((await this.#reader.describe()).workflowExecutionInfo);
  }

  /** Continues a failed or cancelled run. Any other is left as it is, and the answer is then `false`. */
  async resume(options: { budget?: Partial<Budget>; deadline?: When } = {}): Promise<boolean> {
    checkOptions('resume()', options, { budget: BUDGET, deadline: is.when });
    const { budget, deadline } = options;
    const snapshot = await this.#reader.snapshot();
    if (!snapshot.ending || snapshot.ending.status === 'completed') return false;
    const { outlook, batch } = snapshot.current.input;
    if (batch && deadline !== undefined && !budget?.usd) {
      throw new UsageError(
        `This run has the deadline of its batch. Change that with: longhaul resume ${shellWord(batch)} --by TIME`,
      );
    }
    const kept = (outlook?.deadline ?? 0) > Date.now() ? outlook?.deadline : undefined;
    return continueRun(this.#link, snapshot, { budget, outlook: loneOutlook(this.id, readDeadline(deadline) ?? kept) });
  }

  /** Removes the run, which must have ended, with its sub-agents and its stored payloads. */
  async delete(): Promise<Deletion> {
    checkNoOptions('delete()', arguments[0]);
    return deleteRuns(this.#link, { ids: [this.id] });
  }

  /** Starts a new run from this one's first steps, with the agent as the worker has it now. */
  async fork(options: ForkOptions = {}): Promise<RunHandle<Output>> {
    checkOptions('fork()', options, FORK_OPTIONS);
    return new RunHandle(this.#link, await fork(this.#link, this.#reader, options), true);
  }

  /** What the run has changed in its workspace, by now or by the end of a step, as a patch for `git apply`. */
  async changes(options: { step?: number } = {}): Promise<Patch> {
    checkOptions('changes()', options, { step: is.index });
    return readChanges(this.#link, this.#reader, options.step);
  }

  /**
   * Makes those changes a new branch of the original repository, with the run's own commits. It touches no other branch,
   * the index or the working tree. If there are no changes, it makes none and gives nothing.
   */
  async branch(name: string, options: { step?: number } = {}): Promise<Branch | undefined> {
    checkArgument('branch()', 'the name', name, TEXT);
    checkOptions('branch()', options, { step: is.index });
    return branchChanges(this.#link, this.#reader, name, options.step);
  }

  /** Where this run and that one part, and how. */
  async diff(other: RunHandle | string): Promise<RunDiff> {
    checkArgument('diff()', 'the other run', other, is.required(is.either(is.having('report', 'a handle'), is.string)));
    checkNoOptions('diff()', arguments[1]);
    return diffRuns(
      this.#reader,
      typeof other === 'string' ? new RunReader(this.#link.temporal, other) : other.#reader,
    );
  }

  /** One self-contained JSON document, in pieces, as `writeFile` and `replay` take it. It works for a batch's id too. */
  async *export(): AsyncIterable<string> {
    checkNoOptions('export()', arguments[0]);
    await this.#reader.describe();
    yield* exportRun(this.#link.temporal, this.id);
  }

  async #reportAt(snapshot: Snapshot, { lastSteps }: ReportOptions = {}): Promise<RunReport<Output>> {
    const after = lastSteps === undefined ? undefined : (await this.#reader.state(snapshot)).step - lastSteps;
    const lineage = await this.#reader.lineage(snapshot.current, after);
    const report = buildReport(
      this.id,
      joinLogs(lineage),
      snapshot.ending,
      countOwnBytes(lineage),
    ) as RunReport<Output>;
    if (report.status !== 'completed' && snapshot.ending && report.usage.usd !== undefined) {
      report.usage.usd += await sumUntakenUsd(this.#link.temporal, snapshot, await this.#reader.state(snapshot));
    }
    const steps = report.steps.filter(({ step }) => step > (after ?? 0));
    await this.#programs.fillIn(steps);
    return { ...report, steps };
  }
}
