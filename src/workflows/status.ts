/** What a run tells those above it: the list of runs, its parent, its batch. */
import { defineSearchAttributeKey } from '@temporalio/common';
import { CancellationScope, getExternalWorkflowHandle, upsertMemo, upsertSearchAttributes } from '@temporalio/workflow';
import type { MemberNews } from '../batch/protocol.js';
import { needsPerson, pendingRequests } from '../log/approvals.js';
import { toPlace } from '../log/entries.js';
import { AGENT_ATTRIBUTE, type RunMemo, type Signals, WAITING_ATTRIBUTE } from '../log/protocol.js';
import type { Run } from './run.js';

const agentAttribute = defineSearchAttributeKey(AGENT_ATTRIBUTE, 'KEYWORD');
const waitingAttribute = defineSearchAttributeKey(WAITING_ATTRIBUTE, 'BOOL');

/** Whether it arrived. The receiver may have ended, which harms no sender. */
export function signal(id: string, name: string, value: unknown): Promise<boolean> {
  return CancellationScope.nonCancellable(() => getExternalWorkflowHandle(id).signal(name, value)).then(
    () => true,
    () => false,
  );
}

export function publish(run: Run, { ended = false } = {}): void {
  const { state, input } = run;
  const waiting = !ended && needsPerson(state);
  const memo: RunMemo = {
    agent: state.agent,
    title: state.title,
    waiting: waiting ? (pendingRequests(state).length > 0 ? 'approval' : 'message') : undefined,
    steps: state.step,
    usd: state.spend.usd,
    parent: input.parent?.id,
    batch: state.batch ?? input.batch,
  };
  upsertMemo({ longhaul: memo });
  const mayShowAsWaiting = needsPerson(state) || state.requests.some(({ decision }) => !decision);
  if (!state.service.searchable || (ended && !mayShowAsWaiting)) return;
  upsertSearchAttributes([
    { key: agentAttribute, value: state.agent ?? null },
    { key: waitingAttribute, value: waiting },
  ]);
}

/** A report after each tenth more, so that a long sub-agent adds few events to its parent's history. */
export async function reportSpend(run: Run): Promise<void> {
  if (run.state.spend.usd > run.reportedUsd * 1.1) await tellParent(run);
}

export async function tellParent(run: Run): Promise<void> {
  const { parent } = run.input;
  if (!parent || run.state.spend.usd + run.state.budgetSteps === 0) return;
  const { spend, budgetSteps: steps } = run.state;
  run.reportedUsd = spend.usd;
  await signal(parent.id, 'spent', { ...toPlace(parent), spend, steps } satisfies Signals['spent']);
}

/** With any news, a run hands back its place in the batch and the money that it held. */
export function tellBatch(run: Run, news: Pick<MemberNews, 'status' | 'error'>): Promise<boolean> | false {
  if (!run.input.batch) return false;
  run.allowance = undefined;
  return signal(run.input.batch, 'member', { id: run.id, usd: run.state.spend.usd, ...news } satisfies MemberNews);
}

export async function tellOverseer(run: Run, news: Pick<MemberNews, 'status' | 'error'>): Promise<void> {
  await tellParent(run);
  await tellBatch(run, news);
}
