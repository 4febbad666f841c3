import {
  ApplicationFailure,
  CancellationScope,
  ChildWorkflowFailure,
  condition,
  executeChild,
  setCurrentDetails,
  workflowInfo,
} from '@temporalio/workflow';
import { callLabel } from '../common/labels.js';
import { pendingRequests } from '../log/approvals.js';
import { shareBudget } from '../log/budget.js';
import { type Delegated, toPlace } from '../log/entries.js';
import { FORMAT } from '../log/format.js';
import { MAX_DEPTH, type RunInput, toParent } from '../log/input.js';
import { RUN_WORKFLOW, type RunFailure, type RunMemo, type RunResult } from '../log/protocol.js';
import type { Budget } from '../log/spec.js';
import { getSpec, type OpenCall } from '../log/state.js';
import { WAIT_MS } from '../log/stuck.js';
import { enforceBudget } from './budget.js';
import { Stop } from './failure.js';
import type { Run } from './run.js';
import { releaseSlotUntil } from './wait.js';

/** The model could do nothing about these, and as an error result they would invite it to do the work twice. */
const NEEDS_A_PERSON = /^(Authentication|Billing|Unavailable|UnknownAgent|InvalidAgent|BadRequest|Internal)$/;

type SubagentResult = { text: string; isError?: true; waited?: true };

/** How the sub-agent's call ends, or nothing if it is to go on in another round. */
export async function runSubagent(
  run: Run,
  call: OpenCall,
  delegated: Delegated,
  share: Budget,
): Promise<SubagentResult | undefined> {
  const parent = toParent(run.input, { id: run.id, ...toPlace(call) });
  if (!parent) return { text: `Sub-agents nest at most ${MAX_DEPTH} deep. Do this yourself.`, isError: true };
  const { context } = getSpec(run.state);
  const input: RunInput = {
    ...delegated.input,
    format: FORMAT,
    context: run.state.givenContext,
    parentContext: context,
    labels: run.state.labels,
    guarded: run.state.wasReset && run.state.guarded !== 'dry' ? 'reset' : run.state.guarded,
    replay: run.state.replay,
    parent,
    outlook: run.lender.outlook,
    files: run.state.files,
    repeatKeys: run.state.offeredKeys,
    allowance: { usd: (call.spent?.spend.usd ?? 0) + share.usd, steps: (call.spent?.steps ?? 0) + share.steps },
  };
  const label = callLabel(call, JSON.stringify(call.input));
  setCurrentDetails(label);
  const began = Date.now();
  let hasEnded = false;
  if (input.outlook?.deadline) releaseSlotUntil(run, () => hasEnded).catch(() => 'the run was cancelled');
  try {
    const { text, output } = await executeChild<(input: RunInput) => Promise<RunResult>>(RUN_WORKFLOW, {
      workflowId: delegated.child,
      args: [input],
      staticSummary: label,
      // Without this, a list would take it for a top run until it has written its own memo.
      memo: { longhaul: { title: '', steps: 0, usd: 0, parent: run.id } satisfies RunMemo },
      workflowTaskTimeout: workflowInfo().taskTimeoutMs,
      parentClosePolicy: 'REQUEST_CANCEL',
    });
    const answer = output === undefined ? text : JSON.stringify(output);
    return { text: answer, ...(Date.now() - began >= WAIT_MS && { waited: true }) };
  } catch (error) {
    if (CancellationScope.current().consideredCancelled) throw error;
    return judgeFailure(error, call);
  } finally {
    hasEnded = true;
  }
}

/**
 * After each message batch a sub-agent needs a new share, which the next round of calls gives it. But while a person
 * is asked, that round may be hours away. It then gets a share here, once the other calls hold none.
 */
export async function awaitNextShare(run: Run, call: OpenCall): Promise<Budget | undefined> {
  const { input, lender, state } = run;
  if (!input.batch || !lender.outlook?.deadline) return undefined;
  const isOver = () => run.failing || run.isLong;
  const mayGoOn = () => lender.slot === 'released' && pendingRequests(state).length > 0;
  if (!mayGoOn()) {
    run.answering.delete(call);
    await condition(() => isOver() || mayGoOn() || run.answering.size === 0);
  }
  if (isOver() || !mayGoOn()) return undefined;
  run.answering.add(call);
  await enforceBudget(run);
  return shareBudget(state, state.calls, lender.allowance);
}

function judgeFailure(error: unknown, { name }: OpenCall): SubagentResult | undefined {
  // It did not start, because the same id was still open. The next round waits for that.
  if (!(error instanceof ChildWorkflowFailure)) return undefined;
  const { cause } = error;
  const failure = cause instanceof ApplicationFailure ? (cause.details?.[0] as RunFailure | undefined) : undefined;
  if (!failure) return { text: 'A person stopped the sub-agent. Part of its work may be done.', isError: true };
  if (failure.shareSpent) return undefined;
  if (failure.type === 'BudgetExceeded') {
    const message = `The sub-agent ${name}, or one of its own, has spent the budget in its definition. Raise it there.`;
    throw new Stop({ type: failure.type, message });
  }
  // The reason why a context does not fit may quote it, and the model must not see that.
  if (NEEDS_A_PERSON.test(failure.type) || failure.type === 'InvalidInput') {
    throw new Stop({ type: failure.type, message: `In the sub-agent ${name}: ${failure.message}` });
  }
  return { text: `The sub-agent failed, and part of its work may be done. ${failure.message}`, isError: true };
}
