/** What a person can do to a run. Each works through history alone, so it needs no worker to be accepted. */
import { randomUUID } from 'node:crypto';
import { userInfo } from 'node:os';
import { WorkflowNotFoundError } from '@temporalio/client';
import { UsageError } from '../core/errors.js';
import type { RunInput } from '../core/input.js';
import { shellWord } from '../core/labels.js';
import type { Signals } from '../core/protocol.js';
import { pendingRequests } from '../core/queries.js';
import { startRun } from '../history/launch.js';
import { entriesOf, logOf } from '../history/lineage.js';
import type { RunReader, Snapshot } from '../history/reader.js';
import { checkText, type Link } from './link.js';
import { stateAt, watch } from './watch.js';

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
  return startRun(link.temporal, taskQueue, current.id, {
    ...input,
    from: { id: current.id, execution: current.runId },
  });
}

export async function send(link: Link, reader: RunReader, text: string): Promise<void> {
  const messageId = randomUUID();
  checkText(link, 'message', text);
  for (;;) {
    const snapshot = await reader.snapshot();
    const state = await stateAt(reader, snapshot);
    checkText(link, 'message', text, state.inbox);
    if (!snapshot.ending) {
      if (await whileOpen(link.temporal.workflow.getHandle(reader.id).signal('message', text))) return;
    } else if (await goOn(link, snapshot, { prompt: text, messageId })) {
      // The server gives the same answer to all who ask to go on from there, but takes only one's input.
      const lineage = await reader.lineage((await reader.snapshot()).current, state.step - 1);
      if (lineage.some(({ input }) => input.messageId === messageId)) return;
    }
  }
}

export async function decide(
  link: Link,
  reader: RunReader,
  decision: Omit<Signals['decision'], 'nonce'>,
): Promise<void> {
  const { callId } = decision;
  const snapshot = await reader.snapshot();
  const state = await stateAt(reader, snapshot);
  checkDecidable(
    snapshot,
    pendingRequests(state).map((request) => request.callId),
    callId,
  );
  if (decision.reason) checkText(link, 'reason', decision.reason);
  const nonce = randomUUID();
  const signal: Signals['decision'] = { ...decision, by: decision.by ?? currentUser(), nonce };
  await whileOpen(link.temporal.workflow.getHandle(reader.id).signal('decision', signal));

  const entries = entriesOf(logOf(await reader.lineage((await reader.snapshot()).current, state.step - 1)));
  const asked = entries.findLastIndex((entry) => entry.type === 'asked' && entry.callId === callId);
  const first = entries
    .slice(asked + 1)
    .filter((entry) => entry.type === 'decided')
    .find((entry) => entry.callId === callId);
  if (!first) throw new UsageError(`The run ${reader.id} ended before the decision reached it.`);
  if (first.nonce !== nonce) {
    throw new UsageError(
      `${callId} was ${first.approved ? 'approved' : 'rejected'} by ${first.by ?? 'someone else'} a moment earlier. That decision stands.`,
    );
  }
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

/** Asks each execution once, in case the run moves to a new one meanwhile. */
export async function cancel(link: Link, reader: RunReader): Promise<void> {
  let asked: string | undefined;
  for await (const { current, ending } of watch(link, reader)) {
    if (ending || asked === current.runId) continue;
    asked = current.runId;
    await whileOpen(link.temporal.workflow.getHandle(reader.id, current.runId).cancel());
  }
}
