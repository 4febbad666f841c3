/** Reads what one execution of a run has spent itself, and when: from its memo where that tells, or else from its log. */
import type { Client } from '@temporalio/client';
import { findOwnUsd, SLOT_MS, tagExecution } from '../log/cost.js';
import { apply } from '../log/fold.js';
import type { Labels } from '../log/labels.js';
import type { RunMemo } from '../log/protocol.js';
import { emptyState } from '../log/state.js';
import { millis } from './execution.js';
import { describe, executionId, LiveExecution } from './live.js';
import { readUntakenUsd } from './message-batches.js';
import type { ExecutionInfo } from './payloads/decode.js';

export interface Charge {
  at: number;
  usd: number;
  agent?: string;
  model?: string;
  labels?: Labels;
}

/** Temporal's numbers for completed, failed, cancelled and continued as new. Such a run has updated its memo last. */
const CLOSED_IN_ORDER = new Set([2, 3, 4, 6]);

/** Nothing if only the log can tell. */
export function readMemoCharges(info: ExecutionInfo, memo: RunMemo | undefined, since: number): Charge[] | undefined {
  const { cost, agent, labels, waiting } = memo ?? {};
  const isCurrent = info.closeTime ? CLOSED_IN_ORDER.has(Number(info.status)) : !!waiting;
  if (!isCurrent || cost?.of !== tagExecution(info.execution?.runId ?? '')) return undefined;
  const [start, end] = [millis(info.startTime), info.closeTime ? millis(info.closeTime) : Infinity];
  const charges: Charge[] = [];
  for (const [model, slots] of Object.entries(cost.usd)) {
    for (const [slot, usd] of Object.entries(slots)) {
      const [from, to] = [Math.max(start, Number(slot) * SLOT_MS), Math.min(end, (Number(slot) + 1) * SLOT_MS)];
      if (from >= since) charges.push({ at: from, usd, agent, model, labels });
      else if (to > since) return undefined;
    }
  }
  return charges;
}

export async function readLogCharges(client: Client, info: ExecutionInfo, since: number): Promise<Charge[]> {
  const id = info.execution?.workflowId ?? '';
  const current = await LiveExecution.open(client, { id, execution: info.execution?.runId ?? '' });
  if (!current) return [];
  const state = emptyState();
  const charges: Charge[] = [];
  function charge(at: number, usd: number): void {
    const { spec, labels } = state;
    if (usd > 0 && at >= since) charges.push({ at, usd, agent: spec?.name, model: spec?.model, labels });
  }
  for (const { entry } of current.carried) apply(state, entry);
  for (const [index, { entry, at }] of current.log.entries()) {
    const before = state.spend.usd;
    apply(state, entry);
    // The fold ignores a result that 0.2.0 sent twice.
    if (index >= current.copiedEntries && state.spend.usd !== before) charge(at, findOwnUsd(entry));
  }
  // A reply that a message batch has billed is in no log until its run goes on.
  if (state.pooled && info.closeTime) {
    const latest = await describe(client, id);
    const isLatest = latest && executionId(latest) === current.runId;
    if (isLatest) charge(millis(info.closeTime), await readUntakenUsd(client, current, state.pooled.id));
  }
  return charges;
}
