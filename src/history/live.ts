import { type Client, isGrpcServiceError } from '@temporalio/client';
import type { LoadedDataConverter } from '@temporalio/common';
import type { temporal } from '@temporalio/proto';
import pLimit from 'p-limit';
import { causeChain, errorMessage } from '../common/errors.js';
import type { BatchMemo } from '../jobs/batch.js';
import type { Origin } from '../log/input.js';
import type { RunStatus } from '../log/report.js';
import { ignoreNotFound } from './events.js';
import { Execution } from './execution.js';
import { type ExecutionInfo, type HistoryEvent, inlineStored } from './payloads/decode.js';

export type Description = temporal.api.workflowservice.v1.IDescribeWorkflowExecutionResponse;

const STATUS_RUNNING = 1;
const CLOSE_EVENT = 2;
const MAX_ID_BYTES = 1000;

/** Cancelled, unknown, deadline exceeded, exhausted, internal and unavailable: what a restarting server answers. */
const TRANSIENT_GRPC_CODES = new Set([1, 2, 4, 8, 13, 14]);

/** Whether the server or the disk may do better later. */
export function isTransient(error: unknown): boolean {
  return causeChain(error).some((cause) =>
    isGrpcServiceError(cause) ? TRANSIENT_GRPC_CODES.has(cause.code) : /ENOSPC|EDQUOT/.test(errorMessage(cause)),
  );
}

export const getConverter = (client: Client): LoadedDataConverter => client.options.loadedDataConverter;

export const isOpen = (description: Description): boolean =>
  Number(description.workflowExecutionInfo?.status) === STATUS_RUNNING;

export const executionId = (description: Description): string =>
  description.workflowExecutionInfo?.execution?.runId ?? '';

/** By Temporal's number for it: running, completed, failed, and continued as new. */
const STATUSES: Record<number, RunStatus> = { 1: 'running', 2: 'completed', 3: 'failed', 6: 'running' };

export function readStatus(info: ExecutionInfo | null | undefined, batch?: BatchMemo): RunStatus {
  const status = STATUSES[Number(info?.status)] ?? 'cancelled';
  // A cancelled batch that was opened again for one of its runs still has not finished the rest.
  const hasRest = batch && (batch.counts.queued > 0 || (batch.wasCancelled && batch.counts.cancelled > 0));
  return status === 'completed' && hasRest ? 'cancelled' : status;
}

/** Describes that execution, or the latest under the id. There is none if it never existed or is past retention. */
export async function describe(client: Client, id: string, runId?: string): Promise<Description | undefined> {
  // The server refuses to look for so long an id. PostgreSQL fails on a NUL, with an error that would be retried.
  if (Buffer.byteLength(id) > MAX_ID_BYTES || id.includes('\0')) return undefined;
  const request = { namespace: client.options.namespace, execution: { workflowId: id, runId } };
  return client.workflowService.describeWorkflowExecution(request).catch(ignoreNotFound);
}

/** The server holds this request until that execution closes, or for some seconds. */
export async function awaitClose(client: Client, id: string, runId?: string): Promise<HistoryEvent | undefined> {
  const { history } = await client.workflowService.getWorkflowExecutionHistory({
    namespace: client.options.namespace,
    execution: { workflowId: id, runId },
    historyEventFilterType: CLOSE_EVENT,
    waitNewEvent: true,
  });
  return history?.events?.[0];
}

/** Two of three events only say that a task was handed out, and add nothing to the log. */
const isRoutine = (event: HistoryEvent) =>
  event.workflowTaskScheduledEventAttributes ??
  event.workflowTaskStartedEventAttributes ??
  event.workflowTaskCompletedEventAttributes ??
  event.activityTaskStartedEventAttributes;

/** The server shows a workflow task's retry before it has stored that. Other events may yet take the same ids. */
function withoutRetry(page: HistoryEvent[]): HistoryEvent[] {
  const last = page.findLastIndex((event) => !event.workflowTaskStartedEventAttributes);
  return (page[last]?.workflowTaskScheduledEventAttributes?.attempt ?? 1) > 1 ? page.slice(0, last) : page;
}

/** An execution on a server. It keeps its place in the history, so each read costs only what is new. */
export class LiveExecution extends Execution {
  /** It has closed, and both its events and its final size have been read. */
  isComplete = false;
  #nextPageToken: Uint8Array | undefined;
  #lastEventId = 0;
  readonly #oneAtATime = pLimit(1);

  constructor(
    private readonly client: Client,
    id: string,
    runId: string,
  ) {
    super(id, runId, getConverter(client));
  }

  /** Reads that execution as it stands, if the server still has it. */
  static async open(client: Client, { id, execution }: Origin): Promise<LiveExecution | undefined> {
    const description = await describe(client, id, execution);
    if (!description) return undefined;
    const opened = new LiveExecution(client, id, execution);
    await opened.catchUp(description);
    return opened;
  }

  async catchUp(description: Description): Promise<void> {
    const info = description.workflowExecutionInfo;
    this.historyBytes = Number(info?.historySizeBytes);
    await this.readUntil(() => this.#lastEventId >= Number(info?.historyLength));
    if (isOpen(description)) return;
    // Termination leaves activities pending, and history says nothing more of them.
    await this.#oneAtATime(async () => {
      for (const activity of description.pendingActivities ?? []) await this.takeAbandoned(activity);
    });
    this.isComplete = true;
  }

  isAheadOf(description: Description): boolean {
    return this.#lastEventId > Number(description.workflowExecutionInfo?.historyLength);
  }

  async readUntil(isEnough: () => boolean): Promise<void> {
    while (!isEnough() && !this.ending) await this.readMore();
  }

  /** Reads the next events. If there are none yet, the server holds the request for some seconds. */
  async readMore(): Promise<void> {
    const token = this.#nextPageToken;
    const page = await this.client.workflowService.getWorkflowExecutionHistory({
      namespace: this.client.options.namespace,
      execution: { workflowId: this.id, runId: this.runId },
      nextPageToken: token,
      waitNewEvent: true,
    });
    // Two readers may have asked for the same page.
    await this.#oneAtATime(async () => {
      await this.#takeNew(page.history?.events ?? []);
      if (this.#nextPageToken === token && page.nextPageToken.length > 0) this.#nextPageToken = page.nextPageToken;
    });
  }

  async #takeNew(page: HistoryEvent[]): Promise<void> {
    const events = page.filter((event) => !isRoutine(event) && Number(event.eventId) > this.#lastEventId);
    await inlineStored(this.converter, events);
    for (const event of events) {
      await this.take(event);
      this.#lastEventId = Number(event.eventId);
    }
    this.#lastEventId = Math.max(this.#lastEventId, Number(withoutRetry(page).at(-1)?.eventId ?? 0));
  }
}
