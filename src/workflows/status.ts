/** What a run reports of itself: to the list of runs, to its parent and to its lender. */
import { defineSearchAttributeKey } from '@temporalio/common';
import { upsertMemo, upsertSearchAttributes, workflowInfo } from '@temporalio/workflow';
import type { RunError } from '../common/errors.js';
import { head } from '../common/text.js';
import { findOwnRequest, isExternal, needsPerson, pendingRequests } from '../log/approvals.js';
import { samePlace, toPlace } from '../log/entries.js';
import { markExperiment } from '../log/input.js';
import { hashLabels } from '../log/labels.js';
import { countReserved } from '../log/pooled.js';
import { AGENT_ATTRIBUTE, LABELS_ATTRIBUTE, type RunMemo, type Signals, WAITING_ATTRIBUTE } from '../log/protocol.js';
import type { OpenCall, RunState } from '../log/state.js';
import { NOTHING, type StatusChange } from './lender.js';
import type { Run } from './run.js';

const MAX_MEMO_TEXT = 2000;

const agentAttribute = defineSearchAttributeKey(AGENT_ATTRIBUTE, 'KEYWORD');
const labelsAttribute = defineSearchAttributeKey(LABELS_ATTRIBUTE, 'KEYWORD_LIST');
const waitingAttribute = defineSearchAttributeKey(WAITING_ATTRIBUTE, 'BOOL');

/** Updates what a list of runs shows of this one. */
export function publish(run: Run, { ended, error }: { ended?: true; error?: RunError } = {}): void {
  const { state, input } = run;
  const waiting = !ended && needsPerson(state);
  const memo: RunMemo = {
    agent: state.agent,
    title: state.title,
    waiting: waiting ? awaited(state) : undefined,
    steps: state.step,
    usd: state.spend.usd,
    parent: input.parent?.id,
    batch: state.batch ?? input.batch,
    labels: state.labels ?? input.labels,
    ...markExperiment(state),
    error: error && { type: error.type, message: head(error.message, MAX_MEMO_TEXT) },
    end:
      ended && state.batch
        ? { tally: state.tally, answer: isShort(state.answer) ? state.answer : undefined }
        : undefined,
  };
  // Each upsert is a write to the server's index, which a run that has just started can do without.
  const isKnown = JSON.stringify(memo) === JSON.stringify(workflowInfo().memo?.longhaul);
  if (!isKnown) upsertMemo({ longhaul: memo });
  const mayShowAsWaiting = needsPerson(state) || state.requests.some(({ decision }) => !decision);
  if (!state.service.searchable || (ended && !mayShowAsWaiting)) return;
  upsertSearchAttributes([
    { key: agentAttribute, value: state.agent ?? null },
    { key: waitingAttribute, value: waiting },
    ...(state.labels && state.service.indexesLabels ? [{ key: labelsAttribute, value: hashLabels(state.labels) }] : []),
  ]);
}

const isShort = (value: unknown) => JSON.stringify(value ?? '').length <= MAX_MEMO_TEXT;

function awaited(state: RunState): RunMemo['waiting'] {
  const requests = pendingRequests(state);
  return requests.length === 0 ? 'message' : requests.every(isExternal) ? 'answer' : 'approval';
}

/** Whether all of the run's calls wait. */
export const isIdle = ({ answering, state }: Run): boolean => [...answering].every((call) => isWaiting(state, call));

function isWaiting(state: RunState, call: OpenCall): boolean {
  if (['sleep', 'postponed'].includes(call.phase?.type ?? '') || call.spent?.reserveUsd !== undefined) return true;
  const isAtWork = call.spent?.holdsShare && !findOwnRequest(state, call);
  return !isAtWork && pendingRequests(state).some((request) => samePlace(request, call));
}

/** Tells a sub-agent's parent its totals so far and, if it only waits, what it has in message batches. */
export async function reportSpend(run: Run): Promise<void> {
  const { parent } = run.input;
  const { spend, budgetSteps: steps, tally, seen, files } = run.state;
  const hasReleased = run.lender.allowance === NOTHING;
  if (!parent || (spend.usd + steps === 0 && !hasReleased)) return;
  run.reportedUsd = spend.usd;
  await run.outbox.send(parent.id, 'spent', {
    ...toPlace(parent),
    spend,
    steps,
    tally,
    seen,
    files,
    reserveUsd: hasReleased ? countReserved(run.state) : undefined,
    holdsShare: run.lender.slot === 'held' || undefined,
  } satisfies Signals['spent']);
}

export async function reportStatus(run: Run, change: StatusChange): Promise<void> {
  await reportSpend(run);
  await run.lender.report(change);
}
