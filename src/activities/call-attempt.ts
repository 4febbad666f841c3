import { ToolError } from '../agent/errors.js';
import type { WorkspaceHost } from '../agent/workspace.js';
import type { CallAttempt } from '../calls/attempt.js';
import type { ResultStore } from '../calls/result.js';
import { UsageError } from '../common/errors.js';
import { describe, executionId, getConverter, isOpen } from '../history/live.js';
import { store } from '../history/payloads/decode.js';
import { toTarget } from '../history/payloads/ownership.js';
import { RunReader } from '../history/reader.js';
import { findResult, readWhole } from '../history/results.js';
import { TryAgain } from '../log/attempt.js';
import { joinText } from '../log/content.js';
import type { Origin } from '../log/input.js';
import type { ToolTask } from '../log/protocol.js';
import type { AgentSpec } from '../log/spec.js';
import { getSpec } from '../log/state.js';
import type { approvalVerifier } from '../settings/approval-proof.js';
import type { ActivityAttempt } from './attempt.js';
import { fence } from './fence.js';
import { toOpenFiles } from './files.js';
import type { Readings } from './readings.js';
import type { Replays } from './replays.js';
import type { Resets } from './resets.js';
import type { Reuse } from './reuse.js';
import type { Turns } from './turns.js';

export function toResultStore(attempt: ActivityAttempt): ResultStore {
  const { runId, signal, limits, checkpoint, heartbeat, publish, client } = attempt;
  const converter = getConverter(client);
  return {
    runId,
    signal,
    limits,
    checkpoint,
    heartbeat,
    publish,
    store: converter.externalStorage && ((text) => store(converter, text, toTarget(client, runId))),
  };
}

interface CallServices {
  resets: Resets;
  replays: Replays;
  reuse: Reuse;
  readings: Readings;
  turns: Turns;
  verify: ReturnType<typeof approvalVerifier>;
  host: WorkspaceHost;
}

/** Answers a call's questions from Temporal. */
export function toCallAttempt(
  task: ToolTask,
  attempt: ActivityAttempt,
  { resets, replays, reuse, readings, turns, verify, host }: CallServices,
): CallAttempt {
  const { id: callId, name: tool, approval } = task;
  return {
    ...toResultStore(attempt),
    fence: ({ tool, idempotent }) => fence(attempt, { timeoutMs: tool.timeoutMs, idempotent }),
    files: task.files && toOpenFiles(task.files, host, attempt),
    isProven: (input) => verify({ runId: attempt.runId, callId, tool, input }, approval?.proof),
    recallForgotten: () => resets.recall(task, attempt),
    recallOrigin: () => replays.recall(task, attempt),
    recallProgram: () => reuse.recall(task, attempt),
    listReadings: () => readings.list(attempt),
    reserveTurn: (key, perSecond) => turns.reserve(key, perSecond, attempt),
    findSubagent: (id) => findSubagent(id, attempt),
    listDefinitions: () => readDefinitions(attempt),
    wholeResult: (call) =>
      readWholeResult(call, attempt).catch((error: unknown) => {
        throw error instanceof UsageError ? new ToolError(error.message) : error;
      }),
  };
}

async function findSubagent(id: string, { client, checkpoint }: ActivityAttempt): Promise<Origin | undefined> {
  const earlier = await describe(client, id);
  if (!earlier || !isOpen(earlier)) return earlier && { id, execution: executionId(earlier) };
  Object.assign(checkpoint, { running: undefined, starts: 0 });
  throw new TryAgain(`The sub-agent ${id} is still stopping.`, 500);
}

async function readDefinitions({ client, runId }: ActivityAttempt): Promise<AgentSpec['tools']> {
  const reader = new RunReader(client, runId);
  return getSpec(await reader.state(await reader.snapshot())).tools;
}

/** Looks in the current execution first, which usually spares reading the whole run. */
async function readWholeResult(call: string, { client, runId }: ActivityAttempt): Promise<string> {
  const reader = new RunReader(client, runId);
  const { current } = await reader.snapshot();
  const isRecent = current.log.some(
    ({ entry }) => entry.type === 'result' && [entry.id, `${entry.step}:${entry.id}`].includes(call),
  );
  const result = findResult(isRecent ? current.log : await reader.log(current), call);
  return joinText(await readWhole(getConverter(client), result));
}
