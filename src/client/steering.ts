/** What a person can do to a run. Each works through history alone, so it needs no worker to be accepted. */
import { randomUUID } from 'node:crypto';
import { userInfo } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import { WorkflowNotFoundError } from '@temporalio/client';
import { UsageError } from '../common/errors.js';
import { shellWord } from '../common/labels.js';
import { toEntries } from '../history/lineage.js';
import { describe, executionId, isOpen } from '../history/live.js';
import type { RunReader, Snapshot } from '../history/reader.js';
import { startRun } from '../history/start.js';
import { findPendingRequest, pendingRequests } from '../log/approvals.js';
import { fold } from '../log/fold.js';
import type { RunInput } from '../log/input.js';
import type { Entry } from '../log/log.js';
import type { Signals } from '../log/protocol.js';
import type { OpenRequest, RunState } from '../log/state.js';
import { checkText, type Link, retryRead } from './link.js';
import { watch } from './watch.js';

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
export function continueRun(link: Link, { current, description }: Snapshot, input: RunInput): Promise<boolean> {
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
    const { inbox, step, spec } = await reader.state(snapshot);
    checkText(link, 'message', text, inbox);
    if (spec) checkFitsWindow([...inbox, text], spec.limits.context);
    if (snapshot.ending) {
      await continueRun(link, snapshot, { prompt: text, receipt });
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
  const state = await reader.state(snapshot);
  const request = findDecidable(snapshot, state, callId);
  if (decision.reason) checkText(link, 'reason', decision.reason);
  const entries = await deliver(link, reader, state.step, 'decision', {
    ...decision,
    by: decision.by ?? currentUser(),
    proof: decision.approved ? link.signApproval?.({ ...request, runId: reader.id }) : undefined,
    receipt: randomUUID(),
  });
  if (!entries) throw new UsageError(`The run ${reader.id} ended before the decision reached it.`);
  if (findPendingRequest(fold(entries), callId)) return;
  const first = entries.filter((entry) => entry.type === 'decided').find((entry) => entry.callId === callId);
  const verdict = `${first?.approved ? 'approved' : 'rejected'} by ${first?.by ?? 'someone else'}`;
  throw new UsageError(`${callId} was ${verdict} a moment earlier. That decision stands.`);
}

/**
 * Signals the run, and gives its log from `step` up to that signal, or nothing if the run had ended. It may have to
 * wait, because the server keeps a signal out of history while a workflow task is under way.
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
    const entries = toEntries(await reader.log(current, step - 1));
    const position = entries.findIndex((entry) => 'receipt' in entry && entry.receipt === value.receipt);
    if (position >= 0) return entries.slice(0, position);
  }
  return undefined;
}

function findDecidable({ current, ending }: Snapshot, state: RunState, callId: string): OpenRequest {
  const { id, input } = current;
  const pending = pendingRequests(state);
  const request = pending.find((each) => each.callId === callId);
  if (input.parent)
    throw new UsageError(`${id} is a sub-agent. Decide on its parent, which lists the request: longhaul approvals`);
  if (ending && request) {
    throw new UsageError(`The run ${id} is ${ending.status}. Go on with it first: longhaul resume ${shellWord(id)}`);
  }
  if (request) return request;
  const waiting =
    pending.length > 0 ? `It waits for: ${pending.map((each) => each.callId).join(', ')}` : 'It waits for no approval.';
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
