/** What a person can do to a run. Each works through history alone, so it needs no worker to be accepted. */
import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { chooseFormat, readBatch } from '../history/batch/stored.js';
import { UsageError } from '../common/errors.js';
import { shellWord } from '../common/labels.js';
import { joinLogs, toEntries } from '../history/lineage.js';
import { describe, executionId, getConverter, isOpen } from '../history/live.js';
import { readMemo } from '../history/payloads/decode.js';
import type { RunReader, Snapshot } from '../history/reader.js';
import { guessTopRun } from '../history/released.js';
import { startRun, whileOpen } from '../history/start.js';
import { findRaise } from '../log/budget.js';
import type { Prompt, ResultContent } from '../log/content.js';
import { fold } from '../log/fold.js';
import { FORMAT, isOldFormat, RELEASED_FORMAT } from '../log/format.js';
import type { RunInput } from '../log/input.js';
import type { Entry } from '../log/log.js';
import type { RunMemo, Signals } from '../log/protocol.js';
import { withoutRejected } from '../log/set-aside.js';
import { CHARS_PER_TOKEN, measure } from '../log/size.js';
import type { Budget } from '../log/spec.js';
import { hasMessage } from '../log/state.js';
import { checkId, checkSize, type Link, readUserPrompt, retryRead } from './link.js';
import { watch } from './watch.js';

const MOST_BYTES_PER_TOKEN = 3.5;
/** A run moves again within this time of a worker's crash. */
const MAX_CANCEL_WAIT_MS = 8000;

/** Starts the run's next execution, unless someone else is first. */
export async function continueRun(link: Link, { current, description }: Snapshot, input: RunInput): Promise<boolean> {
  const taskQueue = description.executionConfig?.taskQueue?.name ?? link.taskQueue;
  const { parent } = current.input;
  if (parent && input.budget?.usd === undefined) {
    const top = shellWord(parent.top ?? guessTopRun(parent.id));
    throw new UsageError(`${current.id} is a sub-agent, and spends the budget of its top run. Go on with that: ${top}`);
  }
  const memo = await readMemo<RunMemo>(
    getConverter(link.temporal),
    description.workflowExecutionInfo ?? {},
    'longhaul',
  );
  return startRun(link.temporal, taskQueue, current.id, {
    ...input,
    labels: memo?.labels,
    ...(await placeInJob(link, current, input)),
    from: { id: current.id, execution: current.runId },
  });
}

/** A row stays in its batch and takes the batch's format. With a budget of its own, it can do without an old or a lost one. */
async function placeInJob({ temporal }: Link, current: Snapshot['current'], { budget }: RunInput): Promise<RunInput> {
  const { batch, needsPrice } = current.input;
  const stored = batch === undefined ? undefined : await readBatch(temporal, batch);
  if (batch && (budget?.usd === undefined || (stored && !isOldFormat(stored.input)))) {
    return { batch, needsPrice, format: stored ? (stored.input.format ?? RELEASED_FORMAT) : FORMAT };
  }
  const { format } = fold(toEntries(joinLogs([current])));
  return { format: await chooseFormat(temporal, current.id, { format }) };
}

export interface SendOptions {
  /** With an id, a repeat adds nothing. */
  id?: string;
  /** A run that has ended goes on with at least these limits, unless it is a batch's or a sub-agent. */
  budget?: Partial<Budget>;
}

export async function send(link: Link, reader: RunReader, prompt: Prompt, { id, budget }: SendOptions): Promise<void> {
  const receipt = randomUUID();
  if (id !== undefined) checkId(id);
  const text = await readUserPrompt(link, 'message', prompt);
  for (;;) {
    const snapshot = await reader.snapshot();
    const state = await reader.state(snapshot);
    const { step, spec } = state;
    const inbox = withoutRejected(state.inbox, state.rejection);
    if (hasMessage(state, id)) return;
    checkSize(link, 'message, together with those that still wait,', [...inbox, text]);
    if (spec) checkFitsWindow([...inbox, text], spec.limits.context);
    if (snapshot.ending) {
      const { batch, parent } = snapshot.current.input;
      const raise = (batch ?? parent) ? undefined : findRaise(state, budget);
      await continueRun(link, snapshot, { prompt: text, messageId: id, receipt, budget: raise });
      // All who ask to go on from there are told that they did, but only one's input is taken.
      const lineage = await reader.lineage((await reader.snapshot()).current, step - 1);
      if (lineage.some(({ input }) => input.receipt === receipt)) return;
    } else if (snapshot.description.workflowExtendedInfo?.cancelRequested) {
      // The run would end without hearing the message.
      await cancel(link, reader.id, snapshot.description.workflowExecutionInfo?.firstRunId);
    } else if (await deliver(link, reader, step, 'message', { text, id, receipt })) return;
  }
}

/** No summary shortens a message that waits, so one past the window would fail every later request. */
function checkFitsWindow(messages: ResultContent[], window: number): void {
  const sizes = messages.map((message) =>
    typeof message === 'string' ? Buffer.byteLength(message) : measure(message).tokens * CHARS_PER_TOKEN,
  );
  if (sizes.reduce((sum, size) => sum + size) <= window * MOST_BYTES_PER_TOKEN) return;
  throw new UsageError(
    `The message, with any that still wait, cannot fit the model's context of ${window} tokens. Put the text in a file that a tool reads.`,
  );
}

/**
 * Signals the run, and gives its log from `step` up to that signal, or nothing if the run had ended. It may have to
 * wait, because the server keeps a signal out of history while a workflow task is under way.
 */
export async function deliver<Name extends 'message' | 'decision'>(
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

/**
 * Cancels a run or a batch, and waits until it has closed. It reads no payload, so it works on one that is unreadable.
 * Only a worker can act on a cancel, so a workflow that no worker takes further is terminated instead.
 */
export async function cancel(link: Link, id: string, firstRunId?: string | null): Promise<void> {
  let asked: string | undefined;
  let stuck = { length: 0, since: Date.now() };
  for (let pause = 20; ; await sleep((pause = Math.min(pause * 1.5, 250)))) {
    const description = await retryRead(link, link.closed, () => describe(link.temporal, id));
    if (!description || !isOpen(description)) return;
    const { pendingWorkflowTask: task, workflowExecutionInfo: info } = description;
    // It has closed, and a message or a resume has started it again.
    if ((firstRunId ??= info?.firstRunId) !== info?.firstRunId) return;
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
