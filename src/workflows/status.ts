/** What a run reports of itself: to the list of runs, and to its parent. */
import { defineSearchAttributeKey } from '@temporalio/common';
import { upsertMemo, upsertSearchAttributes, workflowInfo } from '@temporalio/workflow';
import type { RunError } from '../common/errors.js';
import { head } from '../common/text.js';
import { toSeq } from '../jobs/protocol.js';
import { listInterrupted, toSubagentTotals } from '../log/calls.js';
import { isExternal, needsPerson, pendingRequests } from '../log/approvals.js';
import { tagExecution } from '../log/cost.js';
import { toPlace } from '../log/entries.js';
import { FORMAT } from '../log/format.js';
import { markExperiment } from '../log/input.js';
import { hashLabels } from '../log/labels.js';
import { AGENT_ATTRIBUTE, LABELS_ATTRIBUTE, type RunMemo, type Signals, WAITING_ATTRIBUTE } from '../log/protocol.js';
import type { RunState } from '../log/state.js';
import type { Run } from './run.js';
import { signal } from './schedule.js';

const MAX_MEMO_TEXT = 2000;
const MAX_MEMO_CALLS = 10;

const agentAttribute = defineSearchAttributeKey(AGENT_ATTRIBUTE, 'KEYWORD');
const labelsAttribute = defineSearchAttributeKey(LABELS_ATTRIBUTE, 'KEYWORD_LIST');
const waitingAttribute = defineSearchAttributeKey(WAITING_ATTRIBUTE, 'BOOL');

interface Occasion {
  ended?: true;
  /** The run goes on in another execution. */
  isLast?: true;
  error?: RunError;
}

/** Updates what a list of runs shows of this one. */
export function publish(run: Run, { ended, isLast, error }: Occasion = {}): void {
  const { state, input } = run;
  const execution = workflowInfo().originalExecutionRunId;
  const waiting = !ended && needsPerson(state);
  const memo: RunMemo = {
    format: FORMAT,
    agent: state.agent,
    title: state.title,
    waiting: waiting ? awaited(state) : undefined,
    steps: state.step,
    usd: state.spend.usd,
    cost: (ended ?? isLast ?? waiting) && !state.pooled ? { of: tagExecution(execution), usd: run.cost } : undefined,
    parent: input.parent?.id,
    top: input.parent?.top,
    batch: state.batch ?? input.batch,
    labels: state.labels ?? input.labels,
    ...markExperiment({ guarded: input.guarded ?? state.guarded }),
    interrupted: listInterrupted(state, !!ended)?.slice(-MAX_MEMO_CALLS),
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
  const set = workflowInfo().typedSearchAttributes;
  const hasLabels = !state.labels || !state.service.indexesLabels || !!set.get(labelsAttribute);
  if (hasLabels && set.get(agentAttribute) === state.agent && !!set.get(waitingAttribute) === waiting) return;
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

/** Tells a sub-agent's parent its totals so far. */
export async function reportSpend(run: Run, hasEnded = false): Promise<void> {
  const { input, state, reported } = run;
  if (!input.parent || state.spend.usd + state.budgetSteps === 0) return;
  const seq = Math.max(reported.seq + 1, toSeq(Date.now()));
  run.reported = { usd: state.spend.usd, seq };
  const spent: Signals['spent'] = { ...toPlace(input.parent), ...toSubagentTotals(state, hasEnded), seq };
  await signal(input.parent.id, 'spent', spent);
}
