/** The activities of daily budgets. */
import pLimit from 'p-limit';
import type { Agent } from '../../agent/agent.js';
import { runUserCode } from '../../agent/user-code.js';
import { readDay, toDayPrefix } from '../../history/days.js';
import { describe, isOpen, LiveExecution } from '../../history/live.js';
import { startWorkflow } from '../../history/start.js';
import type { Task } from '../../jobs/activities.js';
import { DAY_MEMO, DAY_WORKFLOW, type DayInput } from '../../jobs/day.js';
import type { Labels } from '../../log/labels.js';
import { findOwnUsd } from '../../log/cost.js';
import { RUN_WORKFLOW } from '../../log/protocol.js';
import type { DailyLimit } from '../../log/spec.js';
import type { ActivityAttempt } from '../attempt.js';

const MAX_LOOK_UP_MS = 60_000;

/** The agent's own daily budget, for a run with this parsed context and these labels. */
export async function findDailyLimit(
  { name: agent, dailyBudget, onAlert }: Agent,
  { context, labels = {} }: { context?: unknown; labels?: Labels },
  attempt: ActivityAttempt,
): Promise<DailyLimit | undefined> {
  if (!dailyBudget) return undefined;
  const { usd: given, per, timeZone = 'UTC' } = dailyBudget;
  const usd = typeof given === 'function' ? await runUserCode(MAX_LOOK_UP_MS, () => given(context)) : given;
  if (typeof usd !== 'number' || !Number.isFinite(usd) || usd < 0) {
    throw new Error(`its function dailyBudget.usd must return a number, 0 or more, not ${String(usd)}.`);
  }
  const value = per !== undefined && Object.hasOwn(labels, per) ? labels[per] : undefined;
  const ledger = toDayPrefix(attempt.context.info.taskQueue, { per, value }) + agent;
  return { ledger, agent, usd, timeZone, per, value, ...(onAlert && { hasOnAlert: true }) };
}

export async function openDay({ ledger }: Task<'openDay'>, { client, context }: ActivityAttempt): Promise<void> {
  const earlier = await readDay(client, ledger);
  if (earlier.isOpen) return;
  const memo = earlier.memo && earlier.memo.endsAt > Date.now() ? earlier.memo : undefined;
  await startWorkflow(client, DAY_WORKFLOW, {
    workflowId: ledger,
    taskQueue: context.info.taskQueue,
    args: [{ memo } satisfies DayInput],
    memo: memo && { [DAY_MEMO]: memo },
    staticSummary: 'Counts what an agent spends today',
  });
}

/** The cost of each claim whose workflow has closed. Where nothing tells it, that is all that the claim holds. */
export async function priceLostClaims({ claims }: Task<'priceLostClaims'>, { client }: ActivityAttempt) {
  const costs = await pLimit(8).map(claims, async ({ run, sender, heldUsd }) => {
    const description = await describe(client, sender.id, sender.execution);
    if (description && isOpen(description)) return [];
    const isRun = description?.workflowExecutionInfo?.type?.name === RUN_WORKFLOW;
    const execution = isRun ? await LiveExecution.open(client, sender) : undefined;
    const since = execution?.log.filter(({ at }) => at >= sender.at);
    return { run, usd: since?.reduce((sum, { entry }) => sum + findOwnUsd(entry), 0) ?? heldUsd };
  });
  return costs.flat();
}
