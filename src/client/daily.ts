/** Tells whether a daily budget would refuse a run, so that an application need not start one. */
import pTimeout from 'p-timeout';
import type { Agent } from '../agent/agent.js';
import { readDay, toDayPrefix } from '../history/days.js';
import { listExecutions, quoted } from '../history/search.js';
import { DAY_WORKFLOW, IS_SPENT } from '../jobs/day.js';
import { LEAST_USD } from '../jobs/room.js';
import type { Link } from './link.js';
import type { StartOptions } from './options.js';

const WORKER_ANSWERS_MS = 5000;

export async function findSpentDay(
  { temporal, taskQueue }: Link,
  given: Agent | string | undefined,
  { labels = {}, context }: Pick<StartOptions, 'labels' | 'context'>,
): Promise<{ endsAt: string } | undefined> {
  if (typeof given === 'object' && !given.dailyBudget) return undefined;
  const agent = typeof given === 'object' ? given.name : given;
  // Only the worker knows by which label the agent's runs share a budget.
  const sharers = [{}, ...Object.entries(labels).map(([per, value]) => ({ per, value }))];
  const prefixes = sharers.map((each) => toDayPrefix(taskQueue, each));
  for (const ledger of agent ? prefixes.map((prefix) => prefix + agent) : await listLedgers(temporal, prefixes)) {
    const { memo, isOpen } = await readDay(temporal, ledger);
    if (!isOpen || !memo || memo.endsAt <= Date.now() || memo.usd + LEAST_USD < (memo.lowestLimit ?? 0)) continue;
    const ask = () =>
      temporal.workflow
        .getHandle(ledger)
        .executeUpdate<boolean, [object]>(IS_SPENT, { args: [{ agent, labels, context }] });
    const answer = temporal.withDeadline(Date.now() + WORKER_ANSWERS_MS, ask).catch(() => undefined);
    // Without a worker's word, the day's own limit stands.
    const isSpent = (await pTimeout(answer, { milliseconds: WORKER_ANSWERS_MS, message: false })) ?? true;
    if (isSpent) return { endsAt: new Date(memo.endsAt).toISOString() };
  }
  return undefined;
}

async function listLedgers(temporal: Link['temporal'], prefixes: string[]): Promise<string[]> {
  const ids = prefixes.map((prefix) => `WorkflowId STARTS_WITH ${quoted(prefix)}`).join(' OR ');
  const query = `WorkflowType = '${DAY_WORKFLOW}' AND ExecutionStatus = 'Running' AND (${ids})`;
  const ledgers = [];
  for await (const { execution } of listExecutions(temporal, query)) ledgers.push(execution?.workflowId ?? '');
  return ledgers;
}
