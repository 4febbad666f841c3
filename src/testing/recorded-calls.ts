// Compares a recorded call with what the agent's current tools do with the same input.
import type { Agent } from '../agent/agent.js';
import { type CallAttempt, runCall } from '../calls/call.js';
import type { Recording } from '../history/replay/recording.js';
import { findResult } from '../history/results.js';
import { joinText } from '../log/content.js';
import { type Difference, firstDifference } from '../log/difference.js';
import { type CallOutcome, type GateReason, type Result, toPlace } from '../log/entries.js';
import type { Logged } from '../log/log.js';
import type { ToolTask } from '../log/protocol.js';
import { payloadLimits } from '../log/size.js';
import type { OpenCall } from '../log/state.js';

interface RecordedCall {
  call: OpenCall;
  result: Result;
  /** Why it first waited for a person, if it did. */
  gate?: GateReason;
  /** Whether the tool's body is to run. */
  isLive: boolean;
}

export interface RecordedRun {
  id: string;
  agent: Agent;
  contexts: Pick<ToolTask, 'context' | 'givenContext'>;
  log: Logged[];
  recording: Recording;
}

const STOPPED_BEFORE_BODY = new Error('The body is not to run.');

/** Takes the call through the code that a worker runs, and gives the first difference. */
export async function compareCall(recorded: RecordedCall, run: RecordedRun): Promise<Difference | undefined> {
  const { call, result, gate, isLive } = recorded;
  const dry = await tryCall(recorded, run, false);
  const wasRefused = result.isError && joinText(result.content).startsWith(`Error: Invalid input for ${call.name}:\n`);
  if (dry?.type === 'result' || wasRefused) {
    const now = dry?.type === 'result' ? dry.content : '(the input is valid, so the tool runs)';
    return firstDifference('its result', result.content, now);
  }
  // After a Reset a call needs approval whatever the tool's rule says.
  const gated =
    gate !== 'reset' && firstDifference('whether it needs approval', gate === 'rule', dry?.type === 'gated');
  if (gated || !isLive) return gated || undefined;

  const live = await tryCall(recorded, run, true);
  const now = live?.type === 'result' ? await run.recording.whole(live) : `(${live?.type})`;
  return firstDifference('its result', await run.recording.whole(result), now);
}

/** Repeats the attempt that gave the recorded result. Without `isLive`, it stops before the body, with no outcome. */
function tryCall({ call, result }: RecordedCall, run: RecordedRun, isLive: boolean): Promise<CallOutcome | undefined> {
  const { id, name } = call;
  // The rule that asks for approval saw the model's input, and the body saw the approver's.
  const input = (isLive ? call.approvedInput : undefined) ?? call.input;
  const tries = { started: (result.attempts ?? 1) - 1, failed: Infinity };
  const task = { id, name, input, ...toPlace(call), agent: run.agent.name, room: Infinity, idempotent: true, tries };
  const attempt: CallAttempt = {
    runId: run.id,
    signal: new AbortController().signal,
    limits: payloadLimits(true),
    checkpoint: {},
    heartbeat: () => {},
    publish: () => {},
    fence: () => (isLive ? Promise.resolve() : Promise.reject(STOPPED_BEFORE_BODY)),
    isProven: () => true,
    recallForgotten: async () => undefined,
    recallOrigin: async () => undefined,
    findSubagent: async () => undefined,
    wholeResult: async (other) => joinText(await run.recording.whole(findResult(run.log, other))),
  };
  return runCall(
    { ...task, ...run.contexts, runKey: crypto.randomUUID(), ...(isLive && { approved: true }) },
    run.agent,
    attempt,
  ).catch((error: unknown) => (error === STOPPED_BEFORE_BODY ? undefined : Promise.reject(error)));
}
