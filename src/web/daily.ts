import type { Agent } from '../agent/agent.js';
import type { Longhaul, StartOptions } from '../client/index.js';
import { HttpError } from './errors.js';

/** Refuses a run or a message that its daily budget would refuse, before anything is stored. */
export async function checkDailyBudget(
  client: Longhaul,
  agent: Agent | string | undefined,
  { labels, context }: Pick<StartOptions, 'labels' | 'context'>,
): Promise<void> {
  const spent = await client.findSpentDay(agent, { labels, context });
  if (!spent) return;
  const seconds = Math.max(1, Math.ceil((Date.parse(spent.endsAt) - Date.now()) / 1000));
  const message = `The budget for today is spent. Try again after ${spent.endsAt}.`;
  throw new HttpError(429, 'BudgetExceeded', message, { 'retry-after': String(seconds) });
}
