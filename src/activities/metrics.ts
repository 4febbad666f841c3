import type { Spend } from '../log/prices.js';
import type { AgentSpec } from '../log/spec.js';
import type { ActivityAttempt } from './attempt.js';

/** Adds a request to the worker's metrics, beside Temporal's own. Counters are whole numbers, hence microdollars. */
export function countSpend(
  { name: agent, model }: Pick<AgentSpec, 'name' | 'model'>,
  spend: Spend,
  { context }: ActivityAttempt,
): void {
  const counts = {
    longhaul_input_tokens: spend.inputTokens,
    longhaul_output_tokens: spend.outputTokens,
    longhaul_cache_read_tokens: spend.cacheReadTokens ?? 0,
    longhaul_cache_write_tokens: spend.cacheWriteTokens ?? 0,
    longhaul_cost_microdollars: Math.round(spend.usd * 1e6),
  };
  const { metricMeter } = context;
  for (const [name, count] of Object.entries(counts)) metricMeter.createCounter(name).add(count, { agent, model });
}
