import {
  CancellationScope,
  CancelledFailure,
  continueAsNew,
  defineQuery,
  defineSignal,
  isCancellation,
  setCurrentDetails,
  setDefaultSignalHandler,
  setHandler,
  workflowInfo,
} from '@temporalio/workflow';
import type { Asked } from '../log/entries.js';
import { FORMAT } from '../log/format.js';
import { inputProblem, type RunInput } from '../log/input.js';
import { ENTRY_SIGNALS, type RunResult, signalToEntry } from '../log/protocol.js';
import { relayRequest } from './approvals.js';
import { alertRunFailure, announceRunEnd, callsEndHook, callsHooks } from './end.js';
import { Stop, toWorkflowFailure } from './failure.js';
import type { Run } from './run.js';
import { publish, reportSpend } from './status.js';
import { wait } from './wait.js';

export async function openRun(run: Run): Promise<void> {
  const { input, state } = run;
  const problem = inputProblem(input);
  if (problem) throw new Stop({ type: 'InvalidInput', message: `The run cannot start: ${problem}.` });
  while (input.from && !state.key && !state.failure) {
    await run.perform('carry', { from: input.from, page: run.pagesInherited }, 'Inherit the context');
  }
  if (state.failure && !state.key) throw new Stop(state.failure);
  const { runId, originalExecutionRunId: execution } = workflowInfo();
  const { prepared = [], ...given } = input;
  run.append({ type: 'begun', execution, input: given, ...(runId !== execution && { wasReset: true }) });
  for (const entry of prepared) run.append(entry);
  if (!input.from?.seamless && prepared.length === 0) await describeAgent(run);
  publish(run);
  // Temporal has kept any earlier signals until now, when there is a state to add them to.
  run.member.listen();
  listen(run);
  if (state.spec?.hasOnAlert && callsHooks(run)) run.warnings.watch();
}

async function describeAgent(run: Run): Promise<void> {
  const { input, state } = run;
  const inherited = state.spec;
  const needsPrice = state.budget.usd === undefined ? input.needsPrice : true;
  const task = {
    agent: state.agent,
    model: state.model,
    choice: state.pooled && inherited?.choice,
    context: state.givenContext,
    parentContext: input.parentContext,
    files: state.files ?? input.files,
    labels: state.labels,
    days: input.days ?? inherited?.days?.filter(({ agent }) => state.above?.includes(agent)),
    isSubagent: !!input.parent,
    isRow: !!input.batch,
    needsPrice,
  };
  while (state.spec === inherited && !state.failure) await run.perform('openRun', task, 'Describe the agent');
  if (state.failure) throw new Stop(state.failure);
}

function listen(run: Run): void {
  function receive(name: string, value?: unknown): void {
    if (name === 'approvalNeeded') return relayRequest(run, value as Asked);
    const entry = signalToEntry(name, value);
    if (entry) run.append(entry);
  }
  // Only a default handler gets the kept signals in the order of history, which is how readers fold them.
  setDefaultSignalHandler(receive);
  setDefaultSignalHandler(undefined);
  for (const name of [...ENTRY_SIGNALS, 'approvalNeeded']) {
    setHandler(defineSignal<[unknown]>(name), (value) => receive(name, value));
  }
  setHandler(defineQuery('state'), () => run.state, { description: 'What the loop decides by' });
}

export async function continueAsNewIfLong(run: Run): Promise<void> {
  if (!run.isLong) return;
  await run.warnings.flush();
  // A cancel would not pass to the next execution.
  if (CancellationScope.current().consideredCancelled) throw new CancelledFailure('Cancelled');
  publish(run, { isLast: true });
  const { parent, batch } = run.input;
  const from = { id: run.id, execution: workflowInfo().runId, seamless: true } as const;
  await continueAsNew<(input: RunInput) => Promise<RunResult>>({
    format: FORMAT,
    from,
    parent,
    batch,
    grant: run.member.grant,
    outlook: run.member.outlook,
  });
}

export async function nextMessageArrives(run: Run): Promise<boolean> {
  const { state, member } = run;
  const isOver = () => state.inbox.length > 0;
  await run.warnings.flush();
  if (state.chat) await wait(run, { details: 'Waiting for the next message', isOver, outside: {} });
  else if (!member.isWatched) await leave(run);
  // A message that comes meanwhile goes on with the run, as it would a moment after the end.
  if (!isOver() && callsEndHook(run)) await announceRunEnd(run, { status: 'completed' });
  if (isOver()) member.stay();
  return isOver();
}

async function leave(run: Run): Promise<void> {
  await Promise.all([reportSpend(run, true), run.member.leave()]);
}

export function finish(run: Run): RunResult {
  setCurrentDetails('');
  publish(run, { ended: true });
  return { text: '', ...run.state.answer, usage: run.state.spend, ...run.member.lastReport };
}

/** Anything but a stop or a cancel is a fault of ours. It fails only the workflow task, so a fix lets the run go on. */
export async function reportFailure(run: Run, error: unknown): Promise<unknown> {
  const failure = error instanceof Stop ? error.failure : undefined;
  if (!failure && !isCancellation(error)) return error;
  setCurrentDetails('');
  publish(run, { ended: true, error: failure });
  const ending = { status: failure ? 'failed' : 'cancelled', error: failure } as const;
  await Promise.all([leave(run), run.warnings.flush(), failure && alertRunFailure(run, failure)]);
  if (callsEndHook(run)) await announceRunEnd(run, ending);
  return failure ? toWorkflowFailure(failure, run.state.service.sealed) : error;
}
