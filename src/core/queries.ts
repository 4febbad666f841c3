import type { RunError } from './errors.js';
import { dollars } from './prices.js';
import type { Request } from './requests.js';
import { CHARS_PER_TOKEN, sizeOf } from './size.js';
import type { AgentSpec, Budget } from './spec.js';
import { callAt, type RunState } from './state.js';

/** Keeps a request with many images under every back end's cap on its size. */
const MAX_CONTEXT_BYTES = 20e6;

export function specOf(state: RunState): AgentSpec {
  if (!state.spec) throw new Error('The run has not described its agent yet.');
  return state.spec;
}

export const pendingRequests = (state: RunState): Request[] =>
  state.requests.filter((request) => !request.decision && !callAt(state, request)?.withheld);

export const turnIsOver = (state: RunState): boolean => state.stop === 'answer' && state.inbox.length === 0;

export const needsPerson = (state: RunState): boolean =>
  pendingRequests(state).length > 0 || (state.chat && turnIsOver(state));

/** The waiting messages that the next request takes along. */
export const deliverable = (state: RunState): string[] => (state.serverCallOpen ? [] : state.inbox);

export const compactionThreshold = ({ compactAtTokens, limits }: AgentSpec): number =>
  Math.min(compactAtTokens, Math.floor(limits.context * 0.75));

/** The input of the next request. Before the first reply the API has counted nothing, not even the agent's prompt. */
export function estimateRequestTokens(state: RunState): number {
  const { system = '', tools } = specOf(state);
  const uncounted = [...deliverable(state), ...(state.step === 0 ? [JSON.stringify([system, tools])] : [])];
  return uncounted.reduce((sum, text) => sum + sizeOf(text).tokens, state.context.tokens);
}

export function needsCompaction(state: RunState): boolean {
  const { tokens, bytes, pinnedTokens, compactable, overflowed } = state.context;
  if (!compactable || state.serverCallOpen) return false;
  const spec = specOf(state);
  // No summary shortens the first prompt, so a huge one must not bring on a summary at every step.
  const threshold = Math.max(compactionThreshold(spec), Math.min(2 * pinnedTokens, spec.limits.context * 0.9));
  const waiting = state.inbox.reduce((sum, text) => sum + sizeOf(text).tokens, 0);
  return overflowed || tokens + waiting > threshold || bytes > MAX_CONTEXT_BYTES;
}

/** The bytes that each open call's result may take, so that together they fit the context window. */
export function resultRoom(state: RunState): number {
  const window = specOf(state).limits.context;
  const tokens = Math.min(window / 2, window * 0.9 - state.context.tokens);
  return Math.max(0, Math.floor((tokens * CHARS_PER_TOKEN) / state.calls.length));
}

export const budgetOf = (state: RunState): Partial<Budget> => ({ ...state.spec?.budget, ...state.budget });

/** What is left under the lowest of these limits. */
export function leftOf(state: RunState, ...limits: (Partial<Budget> | undefined)[]): Budget {
  return {
    usd: Math.min(...limits.map((limit) => limit?.usd ?? Number.MAX_SAFE_INTEGER)) - state.spend.usd,
    steps: Math.min(...limits.map((limit) => limit?.steps ?? Number.MAX_SAFE_INTEGER)) - state.budgetSteps,
  };
}

export function overBudget(state: RunState, limit: Partial<Budget> = {}): RunError | undefined {
  const left = leftOf(state, limit);
  if (left.usd > 0 && left.steps > 0) return undefined;
  const message =
    left.usd <= 0
      ? `The run has spent ${dollars(state.spend.usd)} of its budget of ${dollars(limit.usd ?? 0)}. Raise it with --max-usd.`
      : `The run has taken ${state.budgetSteps} steps, and its budget is ${limit.steps}. Raise it with --max-steps.`;
  return { type: 'BudgetExceeded', message };
}
