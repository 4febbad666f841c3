/** Chooses each request's route and cache marks. All of it is pure, so that a simulation can drive it over hours. */
import { estimateRequestTokens } from '../../log/context.js';
import type { Reply } from '../../log/entries.js';
import { type ApiUsage, priceUsage } from '../../log/prices.js';
import type { Batching, LastRequest, Marks, Outlook } from '../../log/route.js';
import { getSpec, type RunState } from '../../log/state.js';
import type { Tally } from '../../log/tally.js';

export { markCache } from './marks.js';

export interface Plan {
  marks: Marks;
  batching?: Batching;
}

/** The rate limits that the API's headers stated. */
export interface PerMinute {
  requests?: number;
  inputTokens?: number;
  outputTokens?: number;
}

export function planRequest(
  state: RunState,
  {
    purpose,
    outlook,
    canBatch,
    now,
  }: { purpose: 'step' | 'summary'; outlook?: Outlook; canBatch: boolean; now: number },
): Plan {
  const marks: Marks = { shared: '5m', all: '5m' };
  const left = (outlook?.deadline ?? 0) - now;
  if (purpose === 'summary' || !canBatch || left < 60_000 || state.poolFailures >= 2) return { marks };
  const usage = { input_tokens: estimateRequestTokens(state), output_tokens: getSpec(state).maxTokens };
  const until = Math.floor(now + left / 2);
  return {
    marks,
    batching: { until, giveUpAt: until + 10_000, reserveUsd: priceUsage(usage, getSpec(state)).usd / 2 },
  };
}

export function observe(
  _state: RunState,
  made: {
    marks: Marks;
    at: number;
    isBatched: boolean;
    endedAt: number;
    usage: ApiUsage;
    stop: Reply['stop'];
    limits?: PerMinute;
  },
): { request: LastRequest; seen: Tally } {
  return { request: { marks: made.marks, at: made.at, cached: 0 }, seen: {} };
}

/** A batched request came back cancelled, expired or errored. */
export function observeNoReply(_state: RunState, _made: { at: number; endedAt: number }): Tally {
  return {};
}
