import type { LoadedDataConverter } from '@temporalio/common';
import type { temporal } from '@temporalio/proto';
import { BATCH_WORKFLOW } from '../jobs/batch.js';
import { UsageError } from '../common/errors.js';
import { shellWord } from '../common/labels.js';
import type { Checkpoint } from '../log/attempt.js';
import { type Asked, type CallPlace, type Claim, type Decided, toPlace } from '../log/entries.js';
import { readCheckpoint, readOutcome, type StoredOutcome } from '../log/migrate.js';
import { inputProblem, type RunInput } from '../log/input.js';
import type { Ending, Entry, Logged, Outcome } from '../log/log.js';
import { activityType, RUN_WORKFLOW, type RunFailure, signalToEntry } from '../log/protocol.js';
import { readChunks } from './payloads/context.js';
import { decode, type HistoryEvent, retrieve } from './payloads/decode.js';

type Failure = temporal.api.failure.v1.IFailure | null | undefined;

interface Scheduled {
  activityId: string;
  at: number;
  /** The log's length when it was scheduled. */
  position: number;
  place?: CallPlace;
  isClosed?: true;
}

export const millis = (time: HistoryEvent['eventTime']): number =>
  Number(time?.seconds ?? 0) * 1000 + Math.floor((time?.nanos ?? 0) / 1e6);

/** One Temporal execution of a run, read from its history events, which may arrive a few at a time. */
export class Execution {
  input: RunInput = {};
  /** What it inherited. Its own entries in `log` follow these. */
  readonly carried: Logged[] = [];
  readonly log: Logged[] = [];
  ending: Ending | 'continued' | undefined;
  /** The execution that the UI's Reset made this one from. */
  resetFrom: string | undefined;
  /** How many entries of `log` are copies of that execution's. */
  copiedEntries = 0;
  historyBytes = 0;
  #hasChunks = false;
  readonly #scheduled = new Map<number, Scheduled>();

  constructor(
    readonly id: string,
    readonly runId: string,
    protected readonly converter: LoadedDataConverter,
    private readonly retrieveChunk = (claim: Claim) => retrieve(converter, claim),
  ) {}

  /** Completes the items in `carried`. The state needs none of them, and neither does a log that begins earlier. */
  async loadChunks(): Promise<void> {
    const carried = this.carried[0]?.entry;
    if (carried?.type !== 'carried' || !carried.chunks || this.#hasChunks) return;
    const items = await readChunks(this.converter, carried, this.retrieveChunk);
    // Another reader may have been quicker.
    if (!this.#hasChunks) carried.items = [...items, ...carried.items];
    this.#hasChunks = true;
  }

  /** Whether it can be understood without its predecessor. */
  get isSelfContained(): boolean {
    return !this.input.from || this.inheritedStep !== undefined;
  }

  get inheritedStep(): number | undefined {
    const last = this.carried.at(-1)?.entry;
    return last?.type === 'carried' ? last.state?.step : undefined;
  }

  scheduled(activityId: string): Scheduled | undefined {
    return [...this.#scheduled.values()].find((scheduled) => scheduled.activityId === activityId);
  }

  async take(event: HistoryEvent): Promise<void> {
    const entry = await this.#readEntry(event);
    if (entry) this.#add(entry, event);
    if (entry?.type === 'begun') for (const prepared of this.input.prepared ?? []) this.#add(prepared, event);
    this.ending ??= await this.#readEnding(event);
    const failedTask = event.workflowTaskFailedEventAttributes;
    if (!failedTask?.newRunId) return;
    this.resetFrom = failedTask.baseRunId ?? undefined;
    this.copiedEntries = this.log.length;
  }

  #add(entry: Entry, event: HistoryEvent): void {
    const closing =
      event.activityTaskCompletedEventAttributes ??
      event.activityTaskFailedEventAttributes ??
      event.activityTaskTimedOutEventAttributes;
    const scheduled = this.#scheduled.get(Number(closing?.scheduledEventId));
    if (scheduled) scheduled.isClosed = true;
    const since = scheduled?.at;
    if (entry.type === 'carried') for (const request of entry.state?.requests ?? []) request.since ??= since;
    (entry.type === 'carried' ? this.carried : this.log).push({ entry, at: millis(event.eventTime), since });
  }

  async #readEntry(event: HistoryEvent): Promise<Entry | undefined> {
    const started = event.workflowExecutionStartedEventAttributes;
    const signal = event.workflowExecutionSignaledEventAttributes;
    const completed = event.activityTaskCompletedEventAttributes;
    const failed = event.activityTaskFailedEventAttributes;
    if (started) return this.#begun(started);
    if (signal) return signalToEntry(signal.signalName ?? '', await decode(this.converter, signal.input));
    if (event.activityTaskScheduledEventAttributes) return this.#readScheduling(event);
    // An activity times out for good only if its worker died and the run was then cancelled.
    const timeout = event.activityTaskTimedOutEventAttributes?.failure?.timeoutFailureInfo;
    if (timeout) return this.#leftBehind(timeout.lastHeartbeatDetails);
    const payloads = completed?.result ?? failed?.failure?.applicationFailureInfo?.details;
    const stored = await decode<StoredOutcome>(this.converter, payloads);
    return stored?.type && readOutcome(stored);
  }

  /** Adds what an activity that will never end left in its heartbeat details. */
  protected async takeAbandoned(activity: temporal.api.workflow.v1.IPendingActivityInfo): Promise<void> {
    const scheduled = this.scheduled(activity.activityId ?? '');
    if (!scheduled || scheduled.isClosed) return;
    scheduled.isClosed = true;
    const entry = await this.#leftBehind(activity.heartbeatDetails);
    if (entry) this.log.push({ entry, at: millis(activity.lastHeartbeatTime) });
  }

  async #leftBehind(details: temporal.api.common.v1.IPayloads | null | undefined): Promise<Outcome | undefined> {
    return readCheckpoint((await decode<Checkpoint>(this.converter, details)) ?? {}).ifCutOff;
  }

  async #begun(started: temporal.api.history.v1.IWorkflowExecutionStartedEventAttributes): Promise<Entry> {
    if (started.workflowType?.name === BATCH_WORKFLOW) {
      throw new UsageError(`${this.id} is a batch. Name one of its runs: longhaul list --batch ${shellWord(this.id)}`);
    }
    if (started.workflowType?.name !== RUN_WORKFLOW) {
      throw new UsageError(
        `${this.id} is a workflow of the type ${started.workflowType?.name}, not a run of an agent.`,
      );
    }
    const input = await decode<RunInput>(this.converter, started.input);
    if (input && !inputProblem(input)) this.input = input;
    const execution = started.originalExecutionRunId || this.runId;
    const { prepared: _prepared, ...given } = this.input;
    return { type: 'begun', execution, input: given, ...(this.runId !== execution && { wasReset: true }) };
  }

  async #readScheduling(event: HistoryEvent): Promise<Entry | undefined> {
    const { activityId, activityType: type, input } = event.activityTaskScheduledEventAttributes ?? {};
    const scheduled: Scheduled = {
      activityId: activityId ?? '',
      at: millis(event.eventTime),
      position: this.log.length,
    };
    this.#scheduled.set(Number(event.eventId), scheduled);
    if (type?.name === activityType('requestApproval') || type?.name === activityType('expireRequest')) {
      const { asked, decided } = (await decode<{ asked?: Asked; decided?: Decided }>(this.converter, input)) ?? {};
      return asked ? { since: scheduled.at, ...asked } : decided;
    }
    const task = type?.name === activityType('runTool') ? await decode<CallPlace>(this.converter, input) : undefined;
    scheduled.place = task && toPlace(task);
    return scheduled.place && { type: 'started', ...scheduled.place };
  }

  async #readEnding(event: HistoryEvent): Promise<Execution['ending']> {
    const at = () => millis(event.eventTime);
    if (event.workflowExecutionContinuedAsNewEventAttributes) return 'continued';
    if (event.workflowExecutionCompletedEventAttributes) return { status: 'completed', at: at() };
    const failed = event.workflowExecutionFailedEventAttributes;
    if (failed) {
      const { type, message, daily } = (await this.#readDetails<RunFailure>(failed.failure)) ?? {
        type: 'Unavailable',
        message: failed.failure?.message ?? '',
      };
      return { status: 'failed', error: { type, message, ...(daily && { daily }) }, at: at() };
    }
    const stopped =
      event.workflowExecutionCanceledEventAttributes ??
      event.workflowExecutionTerminatedEventAttributes ??
      event.workflowExecutionTimedOutEventAttributes;
    return stopped ? { status: 'cancelled', at: at() } : undefined;
  }

  #readDetails<T>(failure: Failure): Promise<T | undefined> {
    return decode<T>(this.converter, failure?.applicationFailureInfo?.details);
  }
}
