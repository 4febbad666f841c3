/** How full the model's context is, and what follows from that. */
import type { ResultContent } from './content.js';
import { listLoaded } from './deferred.js';
import { sumPins } from './pinning.js';
import { CHARS_PER_TOKEN, measure } from './size.js';
import type { AgentSpec } from './spec.js';
import { getSpec, type RunState } from './state.js';

/** Keeps a request with many images under every back end's cap on its size. */
const MAX_CONTEXT_BYTES = 20e6;

/** The waiting messages that the next request takes along. */
export const deliverable = (state: RunState): ResultContent[] => (state.serverCallOpen ? [] : state.inbox);

export const compactionThreshold = ({ compactAtTokens, limits }: AgentSpec): number =>
  Math.min(compactAtTokens, Math.floor(limits.context * 0.75));

/** The input of the next request. Before the first reply the API has counted nothing, not even the agent's prompt. */
export function estimateRequestTokens(state: RunState): number {
  const { system = '', tools } = getSpec(state);
  const uncounted = [...deliverable(state), ...(state.step === 0 ? [JSON.stringify([system, listLoaded(tools)])] : [])];
  return uncounted.reduce((sum, text) => sum + measure(text).tokens, state.context.tokens);
}

export function needsCompaction(state: RunState): boolean {
  const { tokens, bytes, pinnedTokens, compactable, overflowed } = state.context;
  if (!compactable || state.serverCallOpen) return false;
  const spec = getSpec(state);
  // No summary shortens the first prompt or the pins, so huge ones must not bring on a summary at every step.
  const lasting = pinnedTokens + sumPins(state.pinned).tokens;
  const threshold = Math.max(compactionThreshold(spec), Math.min(2 * lasting, spec.limits.context * 0.9));
  const waiting = state.inbox.reduce((sum, text) => sum + measure(text).tokens, 0);
  return overflowed || tokens + waiting > threshold || bytes > MAX_CONTEXT_BYTES;
}

/** The bytes that each open call's result may take, so that together they fit the context window. */
export function resultRoom(state: RunState): number {
  const window = getSpec(state).limits.context;
  const tokens = Math.min(window / 2, window * 0.9 - state.context.tokens);
  return Math.max(0, Math.floor((tokens * CHARS_PER_TOKEN) / state.calls.length));
}
