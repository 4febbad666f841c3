import {
  ApplicationFailure,
  CancellationScope,
  ChildWorkflowFailure,
  type ChildWorkflowHandle,
  condition,
  setCurrentDetails,
  startChild,
  workflowInfo,
} from '@temporalio/workflow';
import { callLabel } from '../common/labels.js';
import { head } from '../common/text.js';
import { promptToText } from '../log/content.js';
import { type Delegated, toPlace } from '../log/entries.js';
import { FORMAT } from '../log/format.js';
import { markExperiment, MAX_DEPTH, type Parent, type RunInput } from '../log/input.js';
import { RUN_WORKFLOW, type RunFailure, type RunMemo, type RunResult } from '../log/protocol.js';
import { getSpec, type OpenCall } from '../log/state.js';
import { WAIT_MS } from '../log/stuck.js';
import { STOP_MESSAGE } from './approvals.js';
import { Stop } from './failure.js';
import type { Run } from './run.js';
import { signal } from './schedule.js';

/** The model could do nothing about these, and as an error result they would invite it to do the work twice. */
const NEEDS_A_PERSON =
  /^(Authentication|Billing|Unavailable|UnknownAgent|InvalidAgent|InvalidInput|BadRequest|Internal)$/;
const MAX_QUOTED_CHARS = 5000;

type AgentRun = (input: RunInput) => Promise<RunResult>;
type SubagentResult = { text: string; isError?: true; isJson?: true; waited?: true };

/** How the sub-agent's call ends, or nothing if it could not start because the same id was still open. */
export async function runSubagent(run: Run, call: OpenCall, delegated: Delegated): Promise<SubagentResult | undefined> {
  const depth = (run.input.parent?.depth ?? 0) + 1;
  if (depth > MAX_DEPTH) return { text: `Sub-agents nest at most ${MAX_DEPTH} deep. Do this yourself.`, isError: true };
  const began = Date.now();
  try {
    const { text, output } = await run.member.delegate(async (place) => {
      const child = await start(run, call, delegated, { ...place, id: run.id, ...toPlace(call), depth });
      return run.member.outlook?.deadline ? passMessagesOn(run, child) : child.result();
    });
    const answer = output === undefined ? { text } : ({ text: JSON.stringify(output), isJson: true } as const);
    return { ...answer, ...(Date.now() - began >= WAIT_MS && { waited: true }) };
  } catch (error) {
    if (CancellationScope.current().consideredCancelled) throw error;
    return error instanceof ChildWorkflowFailure ? judgeFailure(error, call, run) : undefined;
  }
}

function start({ id, state, member }: Run, call: OpenCall, delegated: Delegated, parent: Parent) {
  const input: RunInput = {
    ...delegated.input,
    format: FORMAT,
    context: state.givenContext,
    parentContext: getSpec(state).context,
    labels: state.labels,
    guarded: state.wasReset && state.guarded !== 'dry' ? 'reset' : state.guarded,
    replay: state.replay,
    parent,
    outlook: member.outlook,
    files: state.files,
    repeatKeys: state.offeredKeys,
    above: [...(state.above ?? []), getSpec(state).name],
    marks: state.marks,
    ...(getSpec(state).traits[call.name]?.runsProgram && { failedPrograms: state.failedPrograms }),
    days: getSpec(state).days,
  };
  const label = callLabel(call, JSON.stringify(call.input));
  setCurrentDetails(label);
  // Without this, a list would take it for a top run until it has written its own memo.
  const memo: RunMemo = {
    format: FORMAT,
    title: '',
    steps: 0,
    usd: 0,
    parent: id,
    top: parent.top,
    ...markExperiment(input),
  };
  return startChild<AgentRun>(RUN_WORKFLOW, {
    workflowId: delegated.child,
    args: [input],
    staticSummary: label,
    memo: { longhaul: memo },
    workflowTaskTimeout: workflowInfo().taskTimeoutMs,
    parentClosePolicy: 'REQUEST_CANCEL',
  });
}

/** With message batches, a sub-agent may go on for hours. It must not act on replies made after the user has written. */
async function passMessagesOn({ state }: Run, child: ChildWorkflowHandle<AgentRun>): Promise<RunResult> {
  let hasEnded = false;
  const result = child.result().finally(() => (hasEnded = true));
  result.catch(() => 'it is awaited below');
  await CancellationScope.nonCancellable(async () => {
    for (let passed = 0; !hasEnded; await condition(() => hasEnded || passed < state.inbox.length)) {
      for (const message of state.inbox.slice(passed)) {
        const words = head(promptToText(message).replace(`${STOP_MESSAGE}\n`, ''), MAX_QUOTED_CHARS);
        await signal(child.workflowId, 'message', { text: `${STOP_MESSAGE}\n${words}`, id: `stop ${++passed}` });
      }
    }
  });
  return result;
}

function judgeFailure({ cause }: ChildWorkflowFailure, { name }: OpenCall, { state }: Run): SubagentResult {
  const child = getSpec(state).traits[name]?.runsProgram ? 'program' : 'sub-agent';
  const failure = cause instanceof ApplicationFailure ? (cause.details?.[0] as RunFailure | undefined) : undefined;
  if (!failure) return { text: `A person stopped the ${child}. Part of its work may be done.`, isError: true };
  if (failure.type === 'ProgramFailed') return { text: failure.message, isError: true };
  if (failure.type === 'BudgetExceeded') throw new Stop(failure);
  // The reason why a context does not fit may quote it, and the model must not see that.
  if (NEEDS_A_PERSON.test(failure.type)) {
    throw new Stop({ type: failure.type, message: `In the ${child} ${name}: ${failure.message}` });
  }
  return { text: `The ${child} failed, and part of its work may be done. ${failure.message}`, isError: true };
}
