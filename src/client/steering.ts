/** What a person can do to a run. Each works through history alone, so it needs no worker to be accepted. */
import { randomUUID } from 'node:crypto';
import { userInfo } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import { WorkflowNotFoundError } from '@temporalio/client';
import { UsageError } from '../common/errors.js';
import { shellWord } from '../common/labels.js';
import { joinLogs, toEntries } from '../history/lineage.js';
import { describe, executionId, isOpen } from '../history/live.js';
import type { RunReader, Snapshot } from '../history/reader.js';
import { startRun } from '../history/start.js';
import { pendingRequests } from '../log/approvals.js';
import type { RunInput } from '../log/input.js';
import type { Entry } from '../log/log.js';
import type { Signals } from '../log/protocol.js';
import { checkText, type Link, retryRead } from './link.js';
import { stateAt, watch } from './watch.js';

const MOST_BYTES_PER_TOKEN = 3.5;
/** A run moves again within this time of a worker's crash. */
const MAX_CANCEL_WAIT_MS = 8000;

/** False if the workflow had closed. */
export async function whileOpen(action: Promise<unknown>): Promise<boolean> {
  try {
    await action;
    return true;
  } catch (error) {
    if (error instanceof WorkflowNotFoundError) return false;
    throw error;
  }
}

/** Starts the run's next execution, unless someone else is first. */
export function goOn(link: Link, { current, description }: Snapshot, input: RunInput): Promise<boolean> {
  const taskQueue = description.executionConfig?.taskQueue?.name ?? link.taskQueue;
  const { batch, needsPrice } = current.input;
  return startRun(link.temporal, taskQueue, current.id, {
    ...input,
    // A run of a batch stays in the batch's budget, unless it is given another.
    ...(input.budget?.usd === undefined && { batch, needsPrice }),
    from: { id: current.id, execution: current.runId },
  });
}

export async function send(link: Link, reader: RunReader, text: string): Promise<void> {
  const receipt = randomUUID();
  checkText(link, 'message', text);
  for (;;) {
    const snapshot = await reader.snapshot();
    const { inbox, step, spec } = await stateAt(reader, snapshot);
    checkText(link, 'message', text, inbox);
    if (spec) checkFitsWindow([...inbox, text], spec.limits.context);
    if (snapshot.ending) {
      await goOn(link, snapshot, { prompt: text, receipt });
      // All who ask to go on from there are told that they did, but only one's input is taken.
      const lineage = await reader.lineage((await reader.snapshot()).current, step - 1);
      if (lineage.some(({ input }) => input.receipt === receipt)) return;
    } else if (await deliver(link, reader, step, 'message', { text, receipt })) return;
  }
}

/** No summary shortens a message that waits, so one past the window would fail every later request. */
function checkFitsWindow(messages: string[], window: number): void {
  if (Buffer.byteLength(messages.join('')) <= window * MOST_BYTES_PER_TOKEN) return;
  throw new UsageError(
    `The message, with any that still wait, cannot fit the model's context of ${window} tokens. Put the text in a file that a tool reads.`,
  );
}

export async function decide(link: Link, reader: RunReader, decision: Signals['decision']): Promise<void> {
  const { callId } = decision;
  const snapshot = await reader.snapshot();
  const state = await stateAt(reader, snapshot);
  checkDecidable(
    snapshot,
    pendingRequests(state).map((request) => request.callId),
    callId,
  );
  if (decision.reason) checkText(link, 'reason', decision.reason);
  const receipt = randomUUID();
  const request = pendingRequests(state).find((request) => request.callId === callId);
  const entries = await deliver(link, reader, state.step, 'decision', {
    ...decision,
    by: decision.by ?? currentUser(),
    proof: request && decision.approved ? link.signApproval?.({ ...request, runId: reader.id }) : undefined,
    receipt,
  });
  if (!entries) throw new UsageError(`The run ${reader.id} ended before the decision reached it.`);
  const asked = entries.findLastIndex((entry) => entry.type === 'asked' && entry.callId === callId);
  const decisions = entries.slice(asked + 1).filter((entry) => entry.type === 'decided');
  const first = decisions.find((entry) => entry.callId === callId);
  if (first?.receipt === receipt) return;
  const verdict = `${first?.approved ? 'approved' : 'rejected'} by ${first?.by ?? 'someone else'}`;
  throw new UsageError(`${callId} was ${verdict} a moment earlier. That decision stands.`);
}

/**
 * Signals the run, and gives its log from `step` on once that holds the signal: the server keeps one out of history
 * while a workflow task is under way. Gives nothing if the run had ended.
 */
async function deliver<Name extends 'message' | 'decision'>(
  link: Link,
  reader: RunReader,
  step: number,
  name: Name,
  value: Signals[Name] & { receipt: string },
): Promise<Entry[] | undefined> {
  if (!(await whileOpen(link.temporal.workflow.getHandle(reader.id).signal(name, value)))) return undefined;
  for await (const { current } of watch(link, reader)) {
    const entries = toEntries(joinLogs(await reader.lineage(current, step - 1)));
    if (entries.some((entry) => 'receipt' in entry && entry.receipt === value.receipt)) return entries;
  }
  return undefined;
}

function checkDecidable({ current, ending }: Snapshot, pending: string[], callId: string): void {
  const { id, input } = current;
  if (input.parent)
    throw new UsageError(`${id} is a sub-agent. Decide on its parent, which lists the request: longhaul approvals`);
  if (ending && pending.includes(callId)) {
    throw new UsageError(`The run ${id} is ${ending.status}. Go on with it first: longhaul resume ${shellWord(id)}`);
  }
  if (pending.includes(callId)) return;
  const waiting = pending.length > 0 ? `It waits for: ${pending.join(', ')}` : 'It waits for no approval.';
  throw new UsageError(`The run ${id} has no open request ${callId}: it is unknown, or already decided. ${waiting}`);
}

function currentUser(): string | undefined {
  try {
    return userInfo().username;
  } catch {
    // A container's user may have no name.
    return undefined;
  }
}

/**
 * Cancels a run or a batch, and waits until it has closed. It reads no payload, so it works on one that is unreadable.
 * Only a worker can act on a cancel, so a workflow that no worker takes further is terminated instead.
 */
export async function cancel(link: Link, id: string): Promise<void> {
  let asked: string | undefined;
  let stuck = { length: 0, since: Date.now() };
  for (let pause = 20; ; await sleep((pause = Math.min(pause * 1.5, 250)))) {
    const description = await retryRead(link, link.closed, () => describe(link.temporal, id));
    if (!description || !isOpen(description)) return;
    const { pendingWorkflowTask: task, workflowExecutionInfo: info } = description;
    const length = Number(info?.historyLength);
    if (!task || length !== stuck.length) stuck = { length, since: Date.now() };
    // Each execution is asked once, in case the workflow moves to a new one meanwhile.
    const execution = link.temporal.workflow.getHandle(id, executionId(description));
    if (asked !== executionId(description)) await whileOpen(execution.cancel());
    else if (Date.now() - stuck.since > MAX_CANCEL_WAIT_MS)
      await whileOpen(execution.terminate('No worker took the cancel.'));
    asked = executionId(description);
  }
}
