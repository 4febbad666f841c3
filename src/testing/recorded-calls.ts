// Compares a recorded call with what the agent's current tools do with the same input.
import type { CallAttempt } from '../calls/attempt.js';
import { runCall } from '../calls/call.js';
import type { Agents } from '../calls/prepare.js';
import type { Reading } from '../calls/readings.js';
import type { Recording } from '../history/replay/recording.js';
import { findResult } from '../history/results.js';
import { isInvalidInput } from '../log/calls.js';
import { joinText } from '../log/content.js';
import { type Difference, firstDifference } from '../log/difference.js';
import { type CallOutcome, type Change, type Gated, type Result, toPlace } from '../log/entries.js';
import { FORMAT } from '../log/format.js';
import type { Logged } from '../log/log.js';
import type { Marks } from '../log/marks.js';
import type { ToolTask } from '../log/protocol.js';
import { payloadLimits } from '../log/size.js';
import { getSpec, type OpenCall, type RunState } from '../log/state.js';

interface RecordedCall {
  call: OpenCall;
  result: Result;
  /** How it first waited for a person, if it did. */
  gate?: Gated;
  /** What the model had read when it wrote the call. */
  marks?: Marks;
  /** Whether the tool's body is to run. */
  isLive: boolean;
}

export interface RecordedRun {
  id: string;
  agents: Agents;
  contexts: Pick<ToolTask, 'context' | 'givenContext'>;
  log: Logged[];
  recording: Recording;
  /** As it stood just before the entry that is being checked. */
  state: RunState;
}

/** The call has passed all checks. */
type Stopped = { type: 'started'; changed?: Change };

const STOPPED_BEFORE_BODY = new Error('The body is not to run.');

/** Takes the call through the code that a worker runs, and gives the first difference. */
export async function compareCall(recorded: RecordedCall, run: RecordedRun): Promise<Difference | undefined> {
  const { call, result, gate, isLive } = recorded;
  const dry = await tryCall(recorded, run, false);
  // A hook may have denied the approver's input, and not the model's.
  const wasRefused = isInvalidInput(call.name, result) || (result.deniedBy && !gate);
  if (dry.type === 'result' || wasRefused) {
    const now = dry.type === 'result' ? dry.content : '(the tool runs, or a person is asked)';
    return firstDifference('its result', result.content, now);
  }
  const changed = gate ? gate.changed : (result.changed ?? call.changed);
  const difference =
    firstDifference('the input that beforeCall gives', changed?.input, dry.changed?.input) ??
    compareGates(gate, dry.type === 'gated' ? dry : undefined);
  if (difference || !isLive || result.deniedBy) return difference;

  const live = await tryCall(recorded, run, true);
  const now = live.type === 'result' ? await run.recording.whole(live) : `(${live.type})`;
  return firstDifference('its result', await run.recording.whole(result), now);
}

function compareGates(recorded: Gated | undefined, now: Gated | undefined): Difference | undefined {
  // After a Reset a call needs approval whatever the agent says.
  if (recorded?.reason === 'reset') return undefined;
  const asks = (gate?: Gated) => gate?.reason === 'rule' || gate?.reason === 'untrusted';
  return firstDifference('whether it needs approval', asks(recorded), asks(now));
}

/** Repeats the attempt that gave the recorded result. Without `isLive`, it stops before the body. */
async function tryCall(recorded: RecordedCall, run: RecordedRun, isLive: boolean): Promise<CallOutcome | Stopped> {
  const { call, result, gate, marks } = recorded;
  const { id, name, approvedInput, changed = result.changed } = call;
  const task: ToolTask = {
    ...toPlace(call),
    ...run.contexts,
    format: FORMAT,
    id,
    name,
    input: call.input,
    agent: run.agents[0].name,
    runKey: crypto.randomUUID(),
    room: Infinity,
    idempotent: true,
    tries: { started: (result.attempts ?? 1) - 1, failed: Infinity },
    marks,
    ...(run.agents[0].isProgram && { inProgram: true }),
    // The checks saw the model's input, and the body saw the approver's or the hook's.
    ...(isLive && { input: approvedInput ?? call.input, changed, approval: { reason: 'rule' } }),
  };
  // Whether anybody had vouched for the call's URLs is taken as recorded.
  const vouched: Reading[] =
    gate?.reason === 'untrusted' ? [] : [{ by: 'user', text: JSON.stringify(call.input), at: 0 }];
  let checked: Change | undefined;
  const attempt: CallAttempt = {
    runId: run.id,
    signal: new AbortController().signal,
    limits: payloadLimits(true),
    checkpoint: {},
    heartbeat: () => {},
    publish: () => {},
    async fence(call) {
      checked = call.changed;
      if (!isLive) throw STOPPED_BEFORE_BODY;
    },
    listReadings: async () => vouched,
    reserveTurn: async () => 0,
    isProven: () => true,
    recallForgotten: async () => undefined,
    recallOrigin: async () => undefined,
    recallProgram: async () => undefined,
    findSubagent: async () => undefined,
    listDefinitions: async () => getSpec(run.state).tools,
    wholeResult: async (other) => joinText(await run.recording.whole(findResult(run.log, other))),
  };
  return runCall(task, run.agents, attempt).catch((error: unknown) =>
    error === STOPPED_BEFORE_BODY ? { type: 'started', changed: checked } : Promise.reject(error),
  );
}
